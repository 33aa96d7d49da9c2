"""A reader per family of device files. `detect.read_recording` picks one by content."""
