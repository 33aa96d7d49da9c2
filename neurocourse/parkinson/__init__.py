"""Short-term dynamics of a repeated measure: trends, fluctuations and abrupt changes."""
