"""What `separable`, `bound` and `study theory` compute, as plain data."""
