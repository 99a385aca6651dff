"""What takes a fitted estimator, or makes one, and answers a question with it."""
