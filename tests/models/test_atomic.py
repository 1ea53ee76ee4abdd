import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from mistakebound.errors import InputError
from mistakebound.models.atomic import check_writable, write_atomically


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    return tmp_path / "old"


def test_a_new_file_honours_the_umask_and_an_old_one_keeps_its_mode(tmp_path, old):
    old.chmod(0o600)
    previous = os.umask(0o027)
    try:
        write_atomically(tmp_path / "new", [b"new"])
        write_atomically(old, [b"new"])
    finally:
        os.umask(previous)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"new": 0o640, "old": 0o600}


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, old):
    def pieces():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"Cannot write .*old: No space left"):
        write_atomically(old, pieces())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_kill_in_mid_write_leaves_the_old_file(old):
    program = """if True:
        import os, signal, sys
        from mistakebound.models.atomic import write_atomically
        def pieces():
            yield bytes(100_000)
            os.kill(os.getpid(), signal.SIGKILL)
        write_atomically(sys.argv[1], pieces())
    """
    assert subprocess.run([sys.executable, "-c", program, old]).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


def test_the_content_is_on_disk_before_its_name_and_the_name_after(old, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((os.fstat(file).st_ino, old.read_bytes())))
    write_atomically(old, [b"new"])
    assert seen == [(old.stat().st_ino, b"old"), (old.parent.stat().st_ino, b"new")]


def test_a_link_is_written_through(tmp_path, old):
    (tmp_path / "link").symlink_to(old)
    write_atomically(tmp_path / "link", [b"new"])
    assert old.read_bytes() == b"new"


def test_checking_a_path_changes_nothing(tmp_path, old):
    check_writable(old)
    check_writable(tmp_path / "new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/model", "there is no folder"),
        ("old/model", "there is no folder"),
        (".", "it is a folder"),
        ("pipe", "not a regular file"),
        ("x" * 300, "name too long"),
    ],
    ids=range(5),
)
def test_an_unwritable_path_is_found_beforehand(tmp_path, old, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name)


def test_a_read_only_file_is_kept(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # as root may write anything
    with pytest.raises(InputError, match="read-only"):
        write_atomically(old, [b"new"])
    assert old.read_bytes() == b"old"


def test_a_folder_that_cannot_be_synced_is_no_failure(old, monkeypatch):
    def sync_only_files(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync_only_files)
    write_atomically(old, [b"new"])
    assert old.read_bytes() == b"new"
