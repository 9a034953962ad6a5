"""One beam search, and the pragmatic methods as speakers around speakers or as rescorings."""
