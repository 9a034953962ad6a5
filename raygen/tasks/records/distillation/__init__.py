"""Distil the tuned system into a student that writes first, at a fraction of the cost."""
