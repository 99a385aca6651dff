"""Reading and writing files. This layer knows arrays, not estimators."""
