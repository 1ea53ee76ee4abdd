"""Which features the user asks for."""

from dataclasses import dataclass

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

    def __post_init__(self) -> None:
        for flag, value, least, most in (
            ("--tiles", self.tiles, 0, MAX_TILES),
            ("--tile-columns", self.tile_columns, 1, MAX_TILE_COLUMNS),
        ):
            if type(value) is not int or not least <= value <= most:
                raise InputError(f"{flag} takes a whole number from {least} to {most:,}, not {value!r}.")
