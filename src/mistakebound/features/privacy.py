"""A model file may be shared, so it does not spell what only a few training rows hold."""

# A word or a value that fewer rows hold may be somebody's address or card number. It is kept only as a hash.
MIN_ROWS_TO_SPELL = 5
