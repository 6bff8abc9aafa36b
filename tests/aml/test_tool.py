"""aml-run by itself, on this machine's PMU and on a fake one."""

import errno
import json
import os
import subprocess

import pytest


@pytest.fixture
def tool(aml_builds, tmp_path):
    def run(*words, pmu=None, **keywords):
        """`pmu`: counters, paranoid level, counters held by the watchdog, the core's PMU type."""
        program = aml_builds.sanitized(**{"fake_pmu": True} if pmu else {}) / "aml-run"
        env = {**os.environ, "FAKE_PMU": pmu or ""}
        done = subprocess.run(
            [program, *words], cwd=tmp_path, env=env, capture_output=True, text=True, **keywords
        )
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr
        return done

    return run


def counts(done):
    return json.loads(done.stdout)["counts"]


def test_the_table(tool, aml_builds):
    done = tool("-t", "60", "--events=cs", aml_builds.program("regions.c"), "+a", "-a")
    names = [line.split()[-1] for line in done.stdout.splitlines() if line]
    assert names == [
        "seconds",
        "user_seconds",
        "system_seconds",
        "max_rss_bytes",
        "cs",
        "a",
        "calls",
        "seconds",
        "cs",
    ]
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["sh", "-c", "echo oops >&2; exit 3"], 1, "oops\naml-run: sh exited with status 3"),
        (["-t", ".01", "sleep", "9"], 1, "sleep timed out"),
        (["absent"], 1, "cannot run absent"),
        (["-e", "cs,cycels", "true"], 2, "'cycels': unknown event"),
        (["-t", "5s", "true"], 2, "'5s': a timeout is"),
        (["-t", "nan", "true"], 2, "a timeout is"),
        (["-c", "one", "true"], 2, "CPUs are a list"),
        (["--env", "A", "true"], 2, "NAME=TEXT"),
        (["--evnts", "cs", "true"], 2, "'--evnts': unknown flag"),
        (["-"], 2, "unknown flag"),
        (["-e"], 2, "lacks its value"),
        (["--json", "--"], 2, "no command"),
        ([], 2, "usage"),
    ],
)
def test_failures_are_named(tool, words, status, message):
    done = tool(*words)
    assert done.returncode == status and message in done.stderr


def test_a_closed_standard_input(tool):
    assert tool("cat", preexec_fn=lambda: os.close(0)).returncode == 0


def test_no_pmu_is_said_once(tool):
    done = tool("-e", "cycles,faults,r08", "true", pmu="0 2")
    assert done.stderr.startswith("aml-run: cycles, r08: no PMU") and done.stderr.count("\n") == 1
    assert "not counted  cycles" in done.stdout and "1000  faults" in done.stdout


def test_no_permission_is_told_from_no_pmu(tool, tmp_path):
    (tmp_path / "paranoid").write_text("3\n")
    assert "perf_event_paranoid is 3" in tool("-e", "cycles", "true", pmu="4 3").stderr
    result = json.loads(tool("--json", "-e", "cycles,cs", "sleep", "0.01", pmu="4 3").stdout)
    assert result["count_errnos"] == [errno.EACCES, 0] and result["counts"][1] > 0


def test_the_kernel_is_opt_in(tool):
    assert counts(tool("--json", "-e", "cycles", "true", pmu="4 2")) == [1000]
    assert counts(tool("--json", "-k", "-e", "cycles", "true", pmu="4 2")) == [None]


def test_the_watchdog_makes_counts_missing_not_scaled(tool):
    assert counts(tool("--json", "-e", "r1,r2,faults", "true", pmu="2 2 0")) == [1000] * 3
    assert counts(tool("--json", "-e", "r1,r2,faults", "true", pmu="2 2 1")) == [None, None, 1000]


def test_the_pinned_core_chooses_the_pmu(tool, tmp_path):
    cpu = str(max(os.sched_getaffinity(0)))
    for name, number, cpus in (("little", "8", "1023"), ("big", "9", cpu)):
        (tmp_path / "pmus" / name).mkdir(parents=True)
        (tmp_path / "pmus" / name / "type").write_text(number)
        (tmp_path / "pmus" / name / "cpus").write_text(cpus)
    assert (
        counts(tool("--json", "-c", cpu, "-e", "cycles,r08", "true", pmu="4 2 0 9")) == [1000] * 2
    )


def test_the_program_is_scheduled_as_without_the_launcher(tool):
    script = "{ nice; grep -s -e policy -e se.slice /proc/self/sched; } >&2; exit 1"
    nicer = {"preexec_fn": lambda: os.nice(1)}
    alone = subprocess.run(["sh", "-c", script], capture_output=True, text=True, **nicer)
    assert tool("sh", "-c", script, **nicer).stderr.startswith(alone.stderr)
