"""Hierarchical generative topographic maps of a cohort."""
