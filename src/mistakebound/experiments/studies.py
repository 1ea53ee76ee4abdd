"""The named studies. Each is a preset of `compare` or `curves`, plus the names that its files lack."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mistakebound.data.named import Dataset
from mistakebound.errors import InputError
from mistakebound.experiments.compare import compare
from mistakebound.experiments.curves import curves
from mistakebound.experiments.results import CompareResult, CurvesResult, StudyResult
from mistakebound.models.atomic import write_atomically

Part = TypeVar("Part", CompareResult, CurvesResult)

DIGITS_CREDIT = (
    "UCI Optical Recognition of Handwritten Digits (Alpaydin and Kaynak), as scikit-learn ships it"
)


def phishing(data: Dataset, **options: Any) -> StudyResult:
    # Like the published splits, the study's own folds take the sites that look alike for different sites.
    folds: dict[str, Any] = {"folds": data.folds} if data.folds else {"independent_rows": True}
    result = compare(data.train, dev=data.dev, test=data.test, **folds, **options)
    named = _named(result, "Phishing", data.credit, notes=[data.source])
    return StudyResult(name="phishing", title="Phishing websites", parts={"phishing": named})


def fashion_mnist(data: Dataset, **options: Any) -> StudyResult:
    notes = [data.source, f"The even labels are those of {', '.join(data.class_names[::2])}."]
    tasks = {"even-odd": ((0, 2, 4, 6, 8), ("odd", "even")), "ten-class": ((), data.class_names)}
    parts: dict[str, CompareResult | CurvesResult] = {}
    for task, (positive, classes) in tasks.items():
        result = curves(
            data.train, test=data.test, positive=positive, shuffle=False, fit_intercept=False, **options
        )
        parts[task] = _named(result, "Fashion-MNIST", data.credit, notes, classes)
    return StudyResult(name="fashion-mnist", title="Fashion-MNIST", parts=parts)


def digits(folder: Path, **options: Any) -> StudyResult:
    """Both protocols on scikit-learn's digits, saved in `folder` so that the commands have a file to name."""
    images = _save_digits(folder)
    parts: dict[str, CompareResult | CurvesResult] = {
        "compare": _named(compare(images, **options), "Digits", DIGITS_CREDIT),
        "curves": _named(curves(images, **options), "Digits", DIGITS_CREDIT),
    }
    return StudyResult(name="digits", title="Handwritten digits", parts=parts)


ON_NAMED_DATA = {"phishing": phishing, "fashion-mnist": fashion_mnist}


def _named(
    result: Part, name: str, credit: str, notes: Sequence[str] = (), classes: Sequence[str] = ()
) -> Part:
    if len(classes) != len(result.data.classes):
        classes = result.data.classes
    label = classes[result.data.classes.index(str(result.baseline.label))]
    data = replace(
        result.data, name=name, credit=credit, classes=tuple(classes), notes=(*notes, *result.data.notes)
    )
    return replace(result, data=data, baseline=replace(result.baseline, label=label))


def _save_digits(folder: Path) -> Path:
    from sklearn.datasets import load_digits

    bundled, images = load_digits(), folder / "digits-images-idx3-ubyte"
    folder.mkdir(parents=True, exist_ok=True)
    for path, values in ((images, bundled.images), (folder / "digits-labels-idx1-ubyte", bundled.target)):
        if not path.exists():
            write_atomically(path, [idx_bytes(values)])
        elif path.read_bytes() != idx_bytes(values):
            raise InputError(f"{path} does not hold the study's digits. Move it, or give another --out.")
    return images


def idx_bytes(values: np.ndarray) -> bytes:
    header = struct.pack(f">4B{values.ndim}I", 0, 0, 0x08, values.ndim, *values.shape)
    return header + values.astype(np.uint8).tobytes()
