"""One repeated measure, picked by name from records of any kind."""
