import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from perfcast.campaign.file import load_campaign
from perfcast.store import Store
from support import need

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIGURATIONS = {"bzip2": 18, "gzip": 36, "xz": 160, "flac": 144, "x264": 256}  # the paper's


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for path in EXAMPLES.glob("*.*"):
        shutil.copy(path, folder)
    subprocess.run([sys.executable, folder / "make_inputs.py", "--scale", "0.1"], check=True)
    return folder


@pytest.mark.parametrize("program", CONFIGURATIONS)
def test_each_example_has_the_papers_space_and_runs(perfcast, examples, program):
    need(program)
    campaign = examples / f"{program}.toml"
    (workload,) = load_campaign(campaign).workloads
    assert len(workload.configurations()) == CONFIGURATIONS[program]
    perfcast("run", campaign, "--sample", 4, "--repeat", 1)
    with Store(perfcast.folder / "perfcast.db") as store:
        runs = store.table()
    assert list(runs["run_status"]) == ["ok"] * 4
    assert runs["size_bytes"].gt(0).all()
    assert runs["size_bytes"].nunique() > 1
