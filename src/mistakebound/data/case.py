"""Text without its letter case."""

import unicodedata

# Turkish pairs I with ı and İ with i, and Greek capitals drop their accents.
_LOST_IN_CAPITALS = str.maketrans("ıάέήίόύώΐΰ", "iαεηιουωϊϋ")


def caseless(text: str) -> str:
    """What a text shares with its spellings in other letter cases. Saved models rely on it.

    >>> [caseless(word) for word in ("Straße", "STRASSE", "ılık", "İYİ", "καλός", "ΚΑΛΟΣ")]
    ['strasse', 'strasse', 'ilik', 'iyi', 'καλοσ', 'καλοσ']
    """
    folded = text.casefold()
    if folded.isascii():
        return folded
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i")).translate(_LOST_IN_CAPITALS)
