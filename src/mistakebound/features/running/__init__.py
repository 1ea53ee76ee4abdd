"""The features of a model that starts from nothing. They need no sample, and take any number of keys."""
