"""What a model predicts: a class, a number, a set of labels or a sequence of tags."""
