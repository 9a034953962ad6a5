"""Cut the training texts down to the claims that their rows support."""
