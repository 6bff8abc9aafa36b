"""`perfcast run suite`, here and on the emulated board."""

import platform

import pytest

from perfcast.store import Store
from perfcast.suite import campaign_fields
from support import need

ARM64 = "cc" if platform.machine() == "aarch64" else "aarch64-linux-gnu-gcc"
ARM32 = "arm-linux-gnueabihf-gcc"


def runs(perfcast):
    with Store(perfcast.folder / "perfcast.db") as store:
        return store.table()


def test_each_machine_builds_with_its_flags_and_prints_the_same(perfcast):
    (perfcast.folder / "two.toml").write_text(
        'suite = { preset = "tiny", programs = ["fft", "json"] }'
    )
    perfcast("deploy", "plain", "local", "--shared", "--flags=-O0")
    perfcast("deploy", "bold", "local", "--shared", "--flags=-O3 -ffast-math")
    perfcast("run", "two.toml", "--on", "plain", "--on", "bold")
    table = runs(perfcast)
    assert set(table["group"]) == {"fft", "json"}
    assert set(table["run_status"]) == {"ok"}
    assert table.groupby("workload")["run_output_hash"].nunique().eq(1).all()
    assert table["run_build"].str.contains("-ffast-math").eq(table["machine"] == "bold").all()


@pytest.mark.xdist_group("board")
@pytest.mark.parametrize("compiler", [ARM64, ARM32])
def test_checksums_hold_on_the_board(perfcast, board, compiler):
    need(compiler)
    perfcast.env |= board.env
    build = ["--compiler", compiler, "--flags=-O2 -static" if compiler == ARM32 else "--flags=-O2"]
    perfcast("deploy", "board", board.address, "--accept-host-key", *build)
    perfcast("run", "suite", "--preset", "tiny", "--on", "board")
    table = runs(perfcast)
    assert list(table["run_status"]) == ["ok"] * len(campaign_fields("tiny")["workload"])
    assert table["run_build"].str.contains(compiler).all()
