"""`neurocourse demo`: a chapter for each family of analyses, on simulated data, through the HTTP API."""
