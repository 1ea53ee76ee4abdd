"""The answers of `separable` and `bound` in words, and the report of `study theory`."""
