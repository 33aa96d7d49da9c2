"""Tables and queries, a module per subject. The only place with SQL."""
