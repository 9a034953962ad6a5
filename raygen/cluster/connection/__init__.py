"""Start a private Ray or join a running one, and find out what it can hold."""
