"""A function for each job kind: load, compute, and say what to save."""
