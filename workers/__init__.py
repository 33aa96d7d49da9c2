"""Celery only: supervision, and one adapter per job kind (load, compute, save)."""
