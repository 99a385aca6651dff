"""The contour model with its curves integrated out, and the geometry to sample it in."""
