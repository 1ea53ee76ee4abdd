"""Results to terminal, figures, HTML and PDF. Trains nothing."""
