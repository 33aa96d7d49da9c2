"""ALS: the ALSFRS-R scale, progression groups from triclusters, transitions and forecasts."""
