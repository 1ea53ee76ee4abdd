"""What a trained model answers, how well, and why."""
