"""Fatigue phenotypes from daily rating curves (Irene et al. 2025, doi:10.1101/2025.05.16.25327776)."""
