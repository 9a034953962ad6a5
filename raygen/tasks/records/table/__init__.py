"""What a table of records means: its notation, its columns and their values."""
