"""Check that a text states its record, and claims nothing else."""
