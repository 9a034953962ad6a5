"""A pretrained model with no training: rows fill a prompt, and the model goes on from it."""
