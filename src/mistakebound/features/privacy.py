"""A model file may be shared, so it does not spell what only a few training rows hold."""

# A word or a value that fewer rows hold may be somebody's address or card number. It is kept only as a hash.
MIN_ROWS_TO_SPELL = 5

# A column, such as one of countries, keeps all its names while it has so few values, and so few rare ones.
FEW_VALUES, FEW_RARE_VALUES = 60, 20


def hides_rare_values(n_values: int, n_rare: int) -> bool:
    return n_values > FEW_VALUES or n_rare > FEW_RARE_VALUES
