"""From files to a model: streaming, checkpoints and evaluation."""
