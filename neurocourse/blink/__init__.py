"""Blink reflexes and other stimulus-locked EMG: from a recording to responses, features and a report."""
