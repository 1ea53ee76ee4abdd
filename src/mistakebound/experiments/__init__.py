"""The protocols and the named studies. They return frozen dataclasses and print nothing."""
