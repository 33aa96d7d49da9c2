"""Wrist actigraphy: device files in; sleep, nights and rest-activity rhythms out."""
