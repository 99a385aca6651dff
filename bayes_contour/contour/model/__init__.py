"""The contour model itself: its parts as values, and its compiled likelihood."""
