"""Point fits of the contour model."""
