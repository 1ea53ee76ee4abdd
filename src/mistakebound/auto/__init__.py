"""The search of `train`: chooses the options of a plain run on held-out rows."""
