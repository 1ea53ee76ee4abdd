"""Which features the user asks for."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FeatureOptions:
    """With none set, numbers are scaled, categories are indicators and a text's words are hashed."""
