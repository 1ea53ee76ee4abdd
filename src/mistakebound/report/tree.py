"""A document as plain data, numbered and with its text made visible: what both templates read."""

from collections import Counter
from dataclasses import fields, is_dataclass
from typing import Any

from mistakebound.errors import visible
from mistakebound.report.document import Code, Document, Equation, Math, Picture, Table


def as_tree(document: Document) -> dict[str, Any]:
    """Each block and span becomes a dict of its fields, with its class's name under "kind"."""
    tree = _plain(document)
    tree["blocks"] = [block for block in tree["blocks"] if block.get("items") != []]
    seen: Counter[str] = Counter()
    for block in tree["blocks"]:
        if block.get("caption") or block.get("level") == 1:
            seen[block["kind"]] += 1
            block["number"] = seen[block["kind"]]
    return tree


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return visible(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not is_dataclass(value):
        return value
    special = _special_fields(value)
    names = (field.name for field in fields(value) if field.name not in special)
    return {"kind": type(value).__name__, **special, **{name: _plain(getattr(value, name)) for name in names}}


def _special_fields(node: object) -> dict[str, str]:
    match node:
        case Math() | Equation():
            return {"source": node.source}
        case Picture():
            return {"svg": node.svg}
        case Code():
            return {"text": "\n".join(map(visible, node.text.split("\n")))}
        case Table():
            return {"align": node.alignments}
    return {}
