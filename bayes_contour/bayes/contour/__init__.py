"""The contour models in PyMC."""
