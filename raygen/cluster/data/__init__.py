"""Share rows out among workers, with Ray Data."""
