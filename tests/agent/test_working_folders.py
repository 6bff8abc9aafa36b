import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from perfcast_agent.files import Files

NOBODY = 65534


def with_upload(folder, data):
    files, digest = Files(str(folder)), hashlib.sha256(data).hexdigest()
    files.open()
    files.put(digest, True, data)
    return files, digest


@pytest.fixture
def unprivileged_folder():
    """Permissions mean nothing to root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            yield Path(folder)
    finally:
        os.seteuid(user)


def test_folders_that_a_program_made_read_only_are_cleared(unprivileged_folder):
    files, digest = with_upload(unprivileged_folder, b"content")
    for _ in range(2):
        folder = Path(files.clean_folder({"in/data": (digest, False)}))
        assert {each.name for each in folder.rglob("*")} == {"in", "data"}
        for name in ("cache/deep/file", "in/extra"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        for name in ("cache/deep", "cache", "in", "."):
            (folder / name).chmod(0o500)
    files.close()
    assert not os.listdir(unprivileged_folder / "work")


@pytest.mark.skipif(os.getuid() != 0, reason="needs a second user")
def test_an_empty_folder_that_sudo_left_is_cleared(unprivileged_folder):
    files, _ = with_upload(unprivileged_folder, b"")
    folder = Path(files.clean_folder({}))
    os.seteuid(0)
    (folder / "mount").mkdir(0o755)
    os.seteuid(NOBODY)
    assert not os.listdir(files.clean_folder({}))


@pytest.mark.parametrize(("disk_bytes", "most_copies"), [(10**6, 20), (7_000, 3), (2_000, 1)])
def test_copies_take_at_most_half_of_the_free_disk(tmp_path, monkeypatch, disk_bytes, most_copies):
    def used():
        return sum(each.stat().st_size for each in tmp_path.rglob("*") if each.is_file())

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk_bytes - used()))
    files, digest = with_upload(tmp_path, bytes(1000))
    copies = []
    for name in [f"input{number}" for number in range(20)] * 2:
        assert os.listdir(files.clean_folder({name: (digest, False)})) == [name]
        copies.append(used() // 1000 - 1)
    assert max(copies) == most_copies
