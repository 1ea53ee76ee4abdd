"""Learning and predicting one row at a time, and the command `stream`."""
