"""Counts, scores and long names, as they stand in a sentence or a table."""


def shortened(text: str, width: int) -> str:
    """At most `width` characters. Both ends stay, as long names often differ only at one.

    >>> shortened("Iris of the northern meadows", 14)
    'Iris of…eadows'
    """
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"


def figure(value: float) -> str:
    """A score or an error, of any size.

    >>> figure(0.5), figure(38.6512), figure(126912.3), figure(0.00230812)
    ('0.5000', '38.651', '126,912', '0.0023081')
    """
    if 0.01 <= abs(value) < 10 or not value:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:,.5g}"


def amount(value: float) -> str:
    """A value of the user's, to about six digits.

    >>> amount(0.5), amount(78100.0), amount(1864600.0)
    ('0.5', '78,100', '1,864,600')
    """
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "row"), counted(1382, "row"), counted(2, "class", "classes")
    ('1 row', '1,382 rows', '2 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
