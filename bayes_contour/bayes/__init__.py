"""The PyMC side: ops, distributions, models and sampling."""
