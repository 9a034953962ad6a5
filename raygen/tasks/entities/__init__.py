"""Entity lists to text: every entity once, in the order of its list."""
