"""How much input is accepted, and how much is held at a time. docs/reference/input.md states the limits."""

MAX_INDEX = 2**28 - 1
MAX_HASH_BITS = 28
MAX_CLASSES = 10_000
FEW_VALUES = 20  # So many different numbers in a target are taken for classes, such as grades.
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 64 << 20

BLOCK_BYTES = 4 << 20
SAMPLE_BYTES = 16 << 20
SAMPLE_PIECES = 64
MOST_PLACES = 16  # in Parquet files, from which reading can go on without starting a row group again
UNCUT = 1 << 62  # A size of piece that takes in any file whole.
