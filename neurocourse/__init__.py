"""The science and the file readers: arrays and frames in, results out."""

__version__ = "0.1.0"
