"""The window's features, one package each. No feature imports another."""
