"""Write text in bulk, picking each text so that a listener could recover its input."""

__version__ = "0.1.0"
