"""Rules on the next token. Each is one call on a step's scores and prefixes: see `Constraint`."""
