"""A Python client for a neurocourse service."""
