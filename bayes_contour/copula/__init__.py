"""The Gaussian mixture copula of Tewari et al. (2011)."""
