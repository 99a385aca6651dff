"""Shape as a part of a user's own model."""
