"""What each command reads, fits and writes; and `load`."""

from bayes_contour.workflows.loading import load

__all__ = ["load"]
