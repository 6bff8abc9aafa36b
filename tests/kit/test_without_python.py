import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.kit_campaign import check_rows, write_campaign
from support.servers import running, wait_for


@pytest.fixture
def lean(perfcast, busybox_path, tmp_path_factory):
    home = tmp_path_factory.mktemp("lean")
    address = f"exec:env -i PATH={busybox_path} HOME={home} STRAY=1 sh"
    assert "no Python" in perfcast("deploy", "lean", address, "--shared").stderr
    return home


def gated(project):
    """Three runs, each of which notes its process. The second waits for the gate."""
    gate, log = project.folder / "gate", project.folder / "log"
    wait = f"[ $(wc -l < {log}) != 2 ] || until [ -e {gate} ]; do sleep 0.05; done"
    command = f"sh -c 'echo $$ >> {log}; {wait}'"
    project.write("c.toml", f'repeat = 3\n[[workload]]\nname = "w"\ncommand = "{command}"')
    return gate, lambda: log.read_text().split() if log.exists() else []


def start(perfcast):
    words = perfcast.program, "run", "c.toml", "--on", "lean"
    return running(*words, cwd=perfcast.folder, env=perfcast.env, stderr=subprocess.DEVNULL)


def test_run_gives_the_rows_that_the_agent_gives(perfcast, project, lean):
    write_campaign(project)
    perfcast("deploy", "agent", "local", "--shared")
    perfcast("run", "campaign.toml", "--on", "lean", "--on", "agent", status=1)
    for machine in ("lean", "agent"):
        check_rows(perfcast.json("export", "--machine", machine))
    assert [each.name[:7] for each in (lean / ".perfcast/kit").iterdir()] == ["aml-run"]


def test_ctrl_c_leaves_nothing_running(perfcast, project, lean):
    gate, started = gated(project)
    with start(perfcast) as process:
        wait_for(lambda: len(started()) == 2, "the second run")
        process.send_signal(signal.SIGINT)
        process.wait()
    survived = Path("/proc", started()[1]).exists()
    gate.touch()
    assert not survived
    perfcast("run", "c.toml", "--on", "lean")
    assert (len(perfcast.json("export")), len(started())) == (3, 4)


def test_the_machine_finishes_alone_when_the_laptop_dies(perfcast, project, lean):
    gate, started = gated(project)
    with start(perfcast) as process:
        wait_for(lambda: len(started()) == 2, "the second run")
        os.kill(process.pid, signal.SIGKILL)
    gate.touch()
    wait_for(lambda: list(lean.glob(".perfcast/kit/*/results/*-2")), "the last run")
    perfcast("run", "c.toml", "--on", "lean")
    assert (len(perfcast.json("export")), len(started())) == (3, 3)


def test_a_detached_campaign_is_collected_and_stat_measures_afresh(perfcast, project, lean):
    gate, started = gated(project)
    perfcast("run", "c.toml", "--on", "lean", "--detach")
    gate.touch()
    wait_for(lambda: list(lean.glob(".perfcast/kit/*/results/*-2")), "the last run")
    perfcast("run", "c.toml", "--on", "lean")
    assert (len(perfcast.json("export")), len(started())) == (3, 3)
    (run,) = perfcast.json("stat", "--on", "lean", "--upload", "log", "--", "cat", "log")["runs"]
    assert run["status"] == "ok"


def test_a_failure_that_was_stored_but_left_on_the_machine_is_retried(perfcast, project, lean):
    gate = project.folder / "gate"
    project.write("c.toml", f'repeat = 1\n[[workload]]\nname = "w"\ncommand = "cat {gate}"')
    perfcast("run", "c.toml", "--on", "lean", "--detach")
    wait_for(lambda: list(lean.glob(".perfcast/kit/*/results/*")), "the run")
    (result,) = lean.glob(".perfcast/kit/*/results/*")
    failure = result.read_bytes()
    perfcast("run", "c.toml", "--on", "lean", status=1)
    result.parent.mkdir(parents=True)
    result.write_bytes(failure)  # as a link leaves it that is cut just after the run was stored
    gate.touch()
    perfcast("run", "c.toml", "--on", "lean", "--retry-failed")
    assert [row["run_status"] for row in perfcast.json("export")] == ["ok"]


def test_removing_a_machine_spares_the_running_kit_of_another_store(perfcast, project, lean):
    gate, started = gated(project)
    (machine,) = perfcast.json("machines")
    perfcast("deploy", "lean", machine["address"], "--shared", "--store", "other.db")
    with start(perfcast) as process:
        wait_for(lambda: len(started()) == 2, "the second run")
        wait_for(lambda: not list(lean.glob(".perfcast/kit/*/results/*")), "the first to be stored")
        said = perfcast("remove", "lean", "--store", "other.db").stderr
        gate.touch()
        assert "stays" in said and process.wait() == 0
