"""Linear mixed models of corresponded outlines, as functions on arrays."""
