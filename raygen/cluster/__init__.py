"""Start or join Ray, and adapt Train, Tune, Data and Jobs. Only this package imports Ray."""
