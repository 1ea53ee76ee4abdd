"""Separability, mistake bounds, experts, squares and reductions."""
