"""The shapes of what callers send. Posts and files are both checked against them."""
