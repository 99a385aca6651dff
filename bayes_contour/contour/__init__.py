"""The contour models of McNeill and Vijayakumar (2007)."""
