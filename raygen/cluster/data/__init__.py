"""Share rows out among workers."""
