"""Readers that yield blocks of rows, and the named data sets."""
