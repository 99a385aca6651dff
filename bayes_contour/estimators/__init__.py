"""The scikit-learn classes over the fitted records, and their saved files."""
