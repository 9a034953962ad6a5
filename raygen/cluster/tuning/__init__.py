"""Search training and decoding settings, with Ray Tune."""
