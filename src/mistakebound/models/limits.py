"""How large a model may be."""

from mistakebound.errors import InputError

MAX_WEIGHTS = 2**28  # 2 GiB in float64


def check_size(n_features: int, n_classes: int = 2) -> None:
    """Refuse a model that is too large, before its weights are allocated."""
    if n_features * n_classes > MAX_WEIGHTS:
        raise InputError(
            f"{n_features:,} features × {n_classes:,} classes is past the limit of {MAX_WEIGHTS:,}."
            " Check that the label is the right column, or hash the features into fewer."
        )
