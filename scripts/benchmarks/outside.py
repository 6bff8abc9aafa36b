"""Train on the suite alone, and predict the programs of outside.toml.

    python scripts/benchmarks/outside.py [FOLDER]

Once on this computer, from counters with no clock among them; once for the emulated board, which
runs Debian's arm64 builds. Runs stay in FOLDER (build/outside), so a second call measures only
what has changed. Needs PACKAGES, what scripts/board needs, and valgrind where there is no PMU.
"""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import perfcast
from perfcast.store import Store
from perfcast.suite import program_names

ROOT = Path(__file__).absolute().parents[2]
sys.path.append(str(ROOT / "tests"))
from support.board import boot_board  # noqa: E402

PACKAGES = (
    "bc brotli bzip2 cmark coreutils dc flac gawk grep gzip jq lame lua5.4 lz4 m4 mawk perl-base "
    "sed sqlite3 vorbis-tools wavpack x264 xz-utils zopfli zstd"
)
ENVIRONMENT = os.environ | {"PERFCAST_STORE": "perfcast.db"}
# A shared computer's speed drifts, and the errors with it: hence several timings, one by one.
TIMINGS = [f"timed{number}" for number in range(1, 5)]
TIMED_REPEAT = 5
# Cachegrind has two levels. A server's third is so large that hardly a run would miss it.
LAST_CACHE = "LL=1M:16:64"
# Switches and migrations come with the time that a run takes, so they would give it away.
OTHER_CLOCKS = [
    "user_seconds",
    "system_seconds",
    "task-clock",
    "context-switches",
    "cpu-migrations",
]
# Busybox's applets in /usr/bin would hide Debian's programs in /bin.
UNHIDE = "for p in bzip2 grep gzip sed; do [ ! -L /usr/bin/$p ] || rm /usr/bin/$p; done"


def command(*words: object, **variables: str) -> str:
    argv = [Path(sys.executable).with_name("perfcast"), *map(str, words)]
    env = ENVIRONMENT | variables
    return subprocess.run(argv, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def prepare() -> None:
    shutil.copy(Path(__file__).with_suffix(".toml"), ".")
    subprocess.run([sys.executable, ROOT / "examples/make_inputs.py", "."], check=True)
    Path("start.txt").write_bytes(Path("corpus.txt").read_bytes()[:200_000])
    Path("pi.bc").write_text("scale = 700; 4 * a(1)\n")
    if not Path("board/initrd.cpio").exists():
        build = [ROOT / "scripts/board/build-board.sh", "board", *PACKAGES.split()]
        subprocess.run(build, check=True, stdout=sys.stderr)


def measure() -> None:
    """Counts vary little and cachegrind is slow, so only the times are repeated."""
    for name in TIMINGS:
        command("deploy", name, "local")
        command("run", "outside.toml", "--on", name, "--repeat", TIMED_REPEAT)
    (probe,) = json.loads(command("stat", "--json", "-e", "instructions", "--", "true"))["runs"]
    has_pmu = bool(probe["counters"]["instructions"])
    command("deploy", "counted", "local", *([] if has_pmu else ["--shared", "--cache", LAST_CACHE]))
    # Neither cachegrind's counts nor the board's clock mind other work.
    with ThreadPoolExecutor(1 if has_pmu else 2) as pool:
        counting = pool.submit(command, "run", "outside.toml", "--on", "counted", "--repeat", 1)
        pool.submit(measure_on_board).result()
        counting.result()


def measure_on_board() -> None:
    os.environ["PERFCAST_BOARD"] = os.path.abspath("board")
    with TemporaryDirectory() as folder, boot_board(Path(folder)) as board:
        board.run(UNHIDE)
        env = board.env | {"PERFCAST_CACHE": os.path.abspath("cache")}
        command("deploy", "board", board.address, "--accept-host-key", **env)
        command("run", "outside.toml", "--on", "board", "--repeat", 1, **env)


def measured_table(timings: list[str]) -> pd.DataFrame:
    """The rows of `counted`, with the median times of `timings`, and those of `board`."""
    with Store(Path("perfcast.db"), create=False) as store:
        table = store.table()
    times = table[table["machine"].isin(timings)].groupby("workload")["seconds"].median()
    counted = table["machine"] == "counted"
    table.loc[counted, "seconds"] = table.loc[counted, "workload"].map(times)
    return table[~table["machine"].isin(TIMINGS)].drop(columns=OTHER_CLOCKS, errors="ignore")


def predictions(table: pd.DataFrame, target: str) -> pd.DataFrame:
    is_suite = table["group"].isin(program_names())
    model = perfcast.train(table[is_suite], host="counted", target=target, predict="seconds")
    outside = table[~is_suite]
    measured = outside[outside["machine"] == target][["workload", "group", "seconds"]]
    rows = measured.merge(model.predict(outside[outside["machine"] == "counted"]), on="workload")
    rows["error"] = rows["prediction"] / rows["seconds"] - 1
    rows["held"] = rows["seconds"].between(rows["low"], rows["high"])
    return rows.sort_values(["group", "workload"])


def report(title: str, rows: pd.DataFrame) -> None:
    print(f"\n### {title}\n")
    print("| Program | Set | Measured (ms) | Predicted | Interval | Error | Held | Extrapolating |")
    print("| --- " * 8 + "|")
    for row in rows.itertuples():
        times = f"{row.seconds * 1e3:.1f} | {row.prediction * 1e3:.1f}"
        interval = f"{row.low * 1e3:.1f} to {row.high * 1e3:.1f}"
        verdicts = " | ".join("yes" if each else "no" for each in (row.held, row.extrapolating))
        cells = row.workload, row.group, times, interval, f"{row.error:+.0%}", verdicts
        print(f"| {' | '.join(cells)} |")
    print()
    for name, part in ("all", rows), *rows.groupby("group"):
        median, held = part["error"].abs().median(), part["held"].sum()
        print(f"- {name}: median error {median:.1%}; {held} of {len(part)} intervals held.")


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build/outside")
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    prepare()
    measure()
    table = measured_table(TIMINGS)
    source = table.loc[table["machine"] == "counted", "run_counters"].iloc[0]
    report(f"This computer, from {source} counts alone", predictions(table, "counted"))
    errors = (predictions(measured_table([name]), "counted")["error"] for name in TIMINGS)
    print(f"- each timing alone: {', '.join(f'{each.abs().median():.1%}' for each in errors)}.")
    report(f"The emulated board, from {source} counts and time", predictions(table, "board"))


if __name__ == "__main__":
    main()
