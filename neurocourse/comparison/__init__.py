"""Whether two cohorts have the same distribution of a measure."""
