"""Tables as people save them (CSV, TSV, xlsx), read into cells, numbers, times and records."""
