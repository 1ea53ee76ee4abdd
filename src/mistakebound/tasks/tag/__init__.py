"""Sequences: the structured perceptron, with its features, its files and its scores."""
