"""Which features the user asks for."""

from dataclasses import dataclass, fields
from typing import Any

from mistakebound.errors import InputError
from mistakebound.options import Flag, option

MAX_TILES, MAX_TILE_COLUMNS = 10_000, 32


@dataclass(frozen=True, kw_only=True)
class FeatureOptions:
    """With none set, numbers are scaled, categories are indicators and a text's words are hashed."""

    tiles: int = option(
        0, Flag("--tiles", "N", "Add N tiles to each row, for steps and interactions. Try 300.", int)
    )
    tile_columns: int = option(8, Flag("--tile-columns", "K", "The most columns in one tile.", int))
    weighted_words: bool = option(
        False, Flag("--weighted-words", None, "Weigh rare and telling words more. Take in punctuation.", bool)
    )
    char_ngrams: bool = option(
        False, Flag("--char-ngrams", None, "Also learn from each run of 2 to 5 characters in a word.", bool)
    )

    def asked_for(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        values = {each.name: getattr(self, each.name) for each in fields(FeatureOptions)}
        return {name: value for name, value in values.items() if value != getattr(FeatureOptions, name)}

    def __post_init__(self) -> None:
        for flag, value, least, most in (
            ("--tiles", self.tiles, 0, MAX_TILES),
            ("--tile-columns", self.tile_columns, 1, MAX_TILE_COLUMNS),
        ):
            if type(value) is not int or not least <= value <= most:
                raise InputError(f"{flag} takes a whole number from {least} to {most:,}, not {value!r}.")
