"""What a fitted model is used for: its coefficients, its metrics and its predictions."""
