"""The studies' data sets: where they are looked for, and how they are downloaded."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pooch
import requests

from mistakebound.data.libsvm import load_libsvm
from mistakebound.errors import InputError
from mistakebound.keywords import notices
from mistakebound.progress import Progress, quiet

_PHISHING_SPLITS = {"phishing.train": 8291, "phishing.dev": 1382, "phishing.test": 1382}
_PHISHING_SHAPE = (sum(_PHISHING_SPLITS.values()), 68)
_SPLIT_NOTE = "SPLIT.txt"  # Marks a folder that was split here, wherever it is later moved.


@dataclass(frozen=True)
class Listing:
    """What is known of a data set before it is found."""

    url: str  # The folder of the `downloads`.
    downloads: Mapping[str, str | None]  # Each file's SHA-256, where one is published.
    files: tuple[str, ...]  # What a complete copy holds.
    megabytes: int
    credit: str
    system_folder: Path | None = None
    class_names: tuple[str, ...] = ()


_FASHION_FILES = {
    "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}
DATASETS = {
    "phishing": Listing(
        url="https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/",
        downloads={"phishing": None},
        files=tuple(_PHISHING_SPLITS),
        megabytes=4,
        credit="UCI Phishing Websites (Mohammad and McCluskey, doi:10.24432/C51W2X), encoded by LIBSVM Data.",
    ),
    "fashion-mnist": Listing(
        url="https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        downloads=_FASHION_FILES,
        files=tuple(_FASHION_FILES),
        megabytes=31,
        credit="Fashion-MNIST, by Zalando Research, under the MIT licence.",
        system_folder=Path("/usr/share/datasets/fashion-mnist"),
        class_names=(
            *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
            *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        ),
    ),
}


@dataclass(frozen=True)
class Dataset:
    """A copy on this machine. `source` and `credit` are for reports."""

    name: str
    source: str
    credit: str
    train: Path
    test: Path
    dev: Path | None = None
    folds: Path | None = None
    class_names: tuple[str, ...] = ()


def find(name: str, folder: str | os.PathLike[str] | None = None) -> Dataset | None:
    """The first complete copy in `folder`, $MISTAKEBOUND_DATA/NAME, the user's cache or Debian's package."""
    if folder is not None and not Path(folder).is_dir():
        raise InputError(f"--data {folder} is not a folder.")
    listing, root = DATASETS[name], os.environ.get("MISTAKEBOUND_DATA")
    places = [Path(folder, name), Path(folder)] if folder is not None else []
    places += [Path(root, name)] if root else []
    for place in filter(None, [*places, _cache(name), listing.system_folder]):
        paths = [_in_any_form(place / file) for file in listing.files]
        if all(path.is_file() for path in paths):
            return _described(name, place, paths)
        if any(path.is_file() for path in paths):
            lacking = ", ".join(path.name for path in paths if not path.is_file())
            notices(__name__).warning("Not using %s, which lacks %s.", place, lacking)
    return None


def _cache(name: str) -> Path:
    return Path(pooch.os_cache("mistakebound"), name)


def _in_any_form(path: Path) -> Path:
    """`path`, or what unpacking it left."""
    unpacked = path.with_name(path.name.removesuffix(".gz"))
    return unpacked if unpacked.is_file() and not path.is_file() else path


def _described(name: str, folder: Path, paths: list[Path]) -> Dataset:
    listing = DATASETS[name]
    if name == "fashion-mnist":
        source = "The publisher's training and test sets."
        return Dataset(name, source, listing.credit, paths[0], paths[2], class_names=listing.class_names)
    source = "The splits of the University of Utah's course CS 5350/6350."
    if (folder / _SPLIT_NOTE).is_file():
        source = (folder / _SPLIT_NOTE).read_text(encoding="utf-8").strip()
    train, dev, test = paths
    folds = folder / "CVSplits"
    return Dataset(name, source, listing.credit, train, test, dev, folds if folds.is_dir() else None)


def download(name: str, progress: Progress = quiet) -> Dataset:
    """Fetch a data set into the user's cache, where it appears whole and checked, or not at all."""
    listing, target = DATASETS[name], _cache(name)
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as scratch:
        for file, checksum in listing.downloads.items():
            _fetch(listing.url + file, checksum, Path(scratch, file), progress)
        if name == "phishing":
            _split_phishing(Path(scratch, "phishing"), listing.url + "phishing")
        # The last of the listed files completes the copy, so it moves last.
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name in listing.files):
            path.replace(target / path.name)
    return _described(name, target, [target / file for file in listing.files])


def _fetch(url: str, checksum: str | None, path: Path, progress: Progress) -> None:
    downloader = pooch.HTTPDownloader(progressbar=_Bar(f"Downloading {path.name}", progress), timeout=60)
    pooch.get_logger().setLevel(logging.WARNING)  # It would print each step.
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
    except requests.RequestException as error:
        cause = (
            f"HTTP {error.response.status_code}" if error.response is not None else "the connection failed"
        )
        raise InputError(
            f"Could not download {url}: {cause}. Try again, or give a copy with --data."
        ) from None
    except ValueError:
        raise _damaged(url, "its SHA-256 is not the published one") from None


def _damaged(url: str, cause: str) -> InputError:
    return InputError(f"The download of {url} is cut short or altered: {cause}. Nothing was kept.")


@dataclass
class _Bar:
    """A progress callback in the shape of the bar that Pooch drives."""

    stage: str
    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.progress(self.stage, min(self.done, self.total or self.done), self.total or None)

    def reset(self) -> None:
        pass

    close = reset


def _split_phishing(path: Path, url: str) -> None:
    """Replace the published file, which has no checksum, with splits of the course's sizes."""
    try:
        X, y = load_libsvm(path)
    except InputError:
        raise _damaged(url, "it is not LIBSVM text") from None
    lines = np.array([line for line in path.read_bytes().splitlines(keepends=True) if line.strip()], object)
    is_whole = X.shape == _PHISHING_SHAPE and len(lines) == len(y) and lines[-1].endswith(b"\n")
    if not is_whole or len(set(y)) != 2:
        rows, features = _PHISHING_SHAPE
        raise _damaged(url, f"it is not {rows:,} whole rows of {features} features and two labels")
    order = np.random.RandomState(0).permutation(len(lines))  # The one generator that NumPy keeps fixed.
    pieces = np.split(lines[order], np.cumsum(list(_PHISHING_SPLITS.values()))[:-1])
    for file, piece in zip(_PHISHING_SPLITS, pieces, strict=True):
        path.with_name(file).write_bytes(b"".join(piece))
    note = f"Downloaded from {url} and split at random with a fixed seed. The split is not the course's."
    path.with_name(_SPLIT_NOTE).write_text(note + "\n", encoding="utf-8")
    path.unlink()
