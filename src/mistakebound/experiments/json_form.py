"""Results as they stand in `results.json`."""

import json
import math
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mistakebound.experiments.results import StudyResult
from mistakebound.models.atomic import write_atomically


def write_json(result: Any, folder: Path) -> None:
    write_atomically(folder / "results.json", [json.dumps(json_form(result), indent=1).encode(), b"\n"])


def json_form(value: Any) -> Any:
    """A result in strict JSON's types, with its fields' names as keys.

    A study of one part is that part, and any other holds each part under its name. Arrays of weights are
    left out, and infinity (Passive-Aggressive with no cap) is the text "inf".
    """
    if isinstance(value, StudyResult):
        parts = json_form(value.parts)
        return parts if len(parts) > 1 else next(iter(parts.values()))
    if is_dataclass(value):
        return {field.name: json_form(getattr(value, field.name)) for field in fields(value) if field.compare}
    if isinstance(value, dict):
        return {str(key): json_form(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_form(item) for item in value]
    if isinstance(value, np.generic):
        return json_form(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
