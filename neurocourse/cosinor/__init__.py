"""Cosinor rhythmometry (Cornelissen 2014): for one series, for a population and between groups."""
