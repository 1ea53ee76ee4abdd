"""Recognises a run's input again, so that `--resume` can refuse a changed one."""

import hashlib
import os
from pathlib import Path

# Hashing all of a huge file would take about as long as training on it.
WHOLE_FILE_BYTES = 64 << 20
WINDOWS = 1024
WINDOW_BYTES = 8 << 10


def file_fingerprint(path: Path) -> str:
    """A digest of the contents, or for a large file of its size, its date and windows spread over it."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size <= WHOLE_FILE_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(f"{status.st_size} {int(status.st_mtime)}".encode())
        for window in range(WINDOWS):
            file.seek(window * (status.st_size - WINDOW_BYTES) // (WINDOWS - 1))
            digest.update(file.read(WINDOW_BYTES))
        return digest.hexdigest()
