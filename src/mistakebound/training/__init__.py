"""From input of any size to a model: the run, its feed and its checkpoints."""
