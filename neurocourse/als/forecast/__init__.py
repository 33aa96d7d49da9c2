"""Forecasts of the next state, the score and survival, and their validation."""
