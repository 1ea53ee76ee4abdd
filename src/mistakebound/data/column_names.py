"""What a column's name suggests, where its values leave room for doubt."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
# Each is matched against the name's words, in lower case and joined by spaces.
_HINTS = {
    "id": r"\b(id|uuid|guid|key|index|no|nr)$|^id\b|^(user|customer|order|row|session)id$",
    "date": r"\bdate\b(?<!to date)",
    "time": r"((?<!candi)date|time|timestamp)\b|\b(ts|epoch|day|when|created|updated|modified)\b| (at|on)$",
    "birth": r"birth|\b(dob|born)\b",
    "future": r"expir|maturity|deadline|\b(due|until)\b",
    "amount": r"\b(age|year|price|cost|amount|income|salary|revenue|sales|balance|value|total|population"
    r"|size|bytes|area|weight|height|length|distance|mileage|duration|score|rank|temperature)\b",
}


def suggests(name: str, meaning: str) -> bool:
    """
    >>> suggests("customerID", "id"), suggests("paid", "id"), suggests("created_at", "time")
    (True, False, True)
    """
    return bool(re.search(_HINTS[meaning], " ".join(_WORD.findall(name)).lower()))
