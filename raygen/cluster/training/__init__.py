"""Train a part on a group of workers, with Ray Train."""
