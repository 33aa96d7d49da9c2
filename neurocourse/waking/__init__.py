"""Hours since waking: which morning a rating belongs to. Loads only numpy and pandas."""
