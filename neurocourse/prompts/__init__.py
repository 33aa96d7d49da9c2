"""When the phone should ask for a rating, and how many prompts were answered. Loads only numpy and pandas."""
