"""A Dirichlet-process mixture of Gaussian processes on the ALSFRS-R total (Ramamoorthy et al., 2022)."""
