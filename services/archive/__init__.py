"""A whole study as one ZIP file, which another installation can take in."""
