"""A researcher's commands. Their options come from the catalogue, which only the command that runs loads."""
