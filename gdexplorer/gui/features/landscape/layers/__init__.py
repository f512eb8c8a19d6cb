"""The optional layers of the landscape view."""
