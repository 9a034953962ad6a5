"""Training pairs for a table with no texts, from a language model that writes some of them."""
