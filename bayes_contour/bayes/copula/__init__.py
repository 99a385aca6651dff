"""The mixture copula in PyMC."""
