"""The estimators and their registry."""
