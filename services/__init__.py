"""The use cases: authorise, validate, write, audit, queue a job. None commits."""
