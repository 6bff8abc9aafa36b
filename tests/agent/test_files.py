import hashlib
import os
from pathlib import Path

import pytest

from perfcast_agent.files import Files

DIGEST = hashlib.sha256(b"content").hexdigest()


@pytest.fixture
def files(tmp_path):
    files = Files(str(tmp_path))
    files.open()
    return files


def test_an_upload_counts_only_when_whole_and_right(files):
    files.put(DIGEST, True, b"corrupt")
    files.put(DIGEST, False, b"con")
    assert files.missing([DIGEST]) == [DIGEST]
    files.put(DIGEST, True, b"tent")
    assert files.missing([DIGEST]) == []


def test_each_run_gets_the_folder_as_it_was_uploaded(files, tmp_path):
    files.put(DIGEST, True, b"content")
    wanted = {"changed": (DIGEST, False), "in/deleted": (DIGEST, False), "app": (DIGEST, True)}
    folder = Path(files.clean_folder(wanted))
    (folder / "changed").write_bytes(b"CONTENT")
    (folder / "in/deleted").unlink()
    (folder / "out/deep").mkdir(parents=True)
    (folder / "link").symlink_to(tmp_path / "files")

    assert files.clean_folder(wanted) == str(folder)
    found = {str(each.relative_to(folder)) for each in folder.rglob("*")}
    assert found == {*wanted, "in"}
    assert {(folder / name).read_bytes() for name in wanted} == {b"content"}
    assert os.access(str(folder / "app"), os.X_OK)
    assert files.missing([DIGEST]) == []


def test_the_folders_of_dead_agents_are_cleared(tmp_path):
    (tmp_path / "work/9999999/00000").mkdir(parents=True)
    Files(str(tmp_path)).open()
    assert not (tmp_path / "work/9999999").exists()
