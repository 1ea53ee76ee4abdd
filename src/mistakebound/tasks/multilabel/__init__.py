"""Several labels for a row."""
