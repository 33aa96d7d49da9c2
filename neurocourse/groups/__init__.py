"""Describes labelled groups of people: how distinct they are, their course, traits and survival."""
