"""One package a task: its steps, its rows as examples, and its tokens back as text."""
