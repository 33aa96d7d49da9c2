"""One-step forecasts of a drifting series, and alerts when it departs from its usual level."""
