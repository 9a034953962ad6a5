"""The beam search over tokens, and the loop that generates, scores, checks and selects texts."""
