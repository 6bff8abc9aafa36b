"""What measuring costs, each figure beside its peer's from the same run.

    python scripts/benchmarks/measuring.py [local] [board]

`local` needs a quiet machine, cc, hyperfine and perf. `board` needs QEMU, make and
aarch64-linux-gnu-gcc, and builds an emulated board with perf and PAPI unless $PERFCAST_BOARD has
one. Exits 1 on a missed goal.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir, suppress
from pathlib import Path
from statistics import mean, median

import platformdirs

ROOT = Path(__file__).absolute().parents[2]
PROGRAMS = Path(__file__).absolute().with_name("measuring_programs")
PERFCAST = Path(sys.executable).with_name("perfcast")
NEEDS = {
    "local": ["cc", "hyperfine", "perf"],
    "board": ["qemu-system-aarch64", "aarch64-linux-gnu-gcc", "make", "cpio"],
}
ROUNDS, RUNS, LONG_RUNS = 5, 2000, 20_000
EVENTS = ["task-clock", "page-faults", "minor-faults", "major-faults"]  # which every machine has
TOOLS = {
    "handle": "AML handle",
    "user-reads": "AML handle, user-space reads",
    "named": "AML named region",
    "papi": "PAPI",
}
REGION_SIZES = (100, 1000, 10_000, 100_000, 1_000_000)  # instructions, two to a round


def output(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words[0]} failed: {done.stderr}")
    return done.stdout


def wall_seconds(*words):
    start = time.perf_counter()
    output(*words)
    return time.perf_counter() - start


def print_table(title, head, rows):
    print(f"### {title}\n")
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def versus(what, ours, peer_name, peer, most, unit="µs", scale=1e6):
    """A row of the table of goals. `most` is the highest ratio that meets the goal."""
    ratio = ours / peer
    verdict = "" if most is None else "met" if ratio <= most else "MISSED"
    shown = [f"{value * scale:,.0f} {unit}".strip() for value in (ours, peer)]
    goal = "" if most is None else f"at most {most:g}"
    return [what, shown[0], f"{peer_name}: {shown[1]}", f"{ratio:.2f}", goal, verdict]


def below(what, value, limit, unit="MB"):
    verdict = "met" if value < limit else "MISSED"
    return [what, f"{value:.2f} {unit}", "", "", f"under {limit} {unit}", verdict]


def campaign(runs, events):
    """The command for a campaign of the empty program, into a new store."""
    for path in Path().glob("runs.db*"):
        path.unlink()
    Path("empty.toml").write_text(
        f"repeat = {runs}\nevents = {json.dumps(events)}\n"
        '[[workload]]\nname = "empty"\ncommand = "./empty"\nfiles = ["empty"]\n'
    )
    return PERFCAST, "run", "empty.toml", "--store", "runs.db"


def stored(runs):
    rows = json.loads(output(PERFCAST, "export", "--json", "--store", "runs.db"))
    assert len(rows) == runs and all(row["run_status"] == "ok" for row in rows)
    return rows


def local_goals():
    Path("empty.c").write_text("int main(void) { return 0; }\n")
    output("cc", "-O2", "-static", "empty.c", "-o", "empty")
    commands = {
        "hyperfine": lambda n: ("hyperfine", "-N", "-r", n, "--export-json", "h.json", "./empty"),
        "time only": lambda n: campaign(n, []),
        "perf": lambda n: ("perf", "stat", "-r", n, "-e", ":u,".join(EVENTS) + ":u", "./empty"),
        "events": lambda n: campaign(n, EVENTS),
    }
    output(*campaign(2, []))  # installs the agent
    added, whole, reported, peaks = defaultdict(list), defaultdict(list), defaultdict(list), []
    for _ in range(ROUNDS):  # in turn, so that a slow spell of the machine falls on all alike
        for name, command in commands.items():
            few, many = (wall_seconds(*command(runs)) for runs in (2, RUNS))
            added[name].append((many - few) / (RUNS - 2))
            whole[name].append(many / RUNS)
            if name == "hyperfine":
                reported[name].append(json.loads(Path("h.json").read_text())["results"][0]["mean"])
            elif name == "time only":
                rows = stored(RUNS)
                reported[name].append(mean(row["seconds"] for row in rows))
                peaks += [row["max_rss_bytes"] for row in rows]

    def row(what, figures, ours, peer, most):
        peer_name = "`hyperfine -N`" if peer == "hyperfine" else "`perf stat -r`"
        return versus(what, median(figures[ours]), peer_name, median(figures[peer]), most)

    sizes = agent_sizes()
    fifth = len(sizes) // 5
    growth = median(sizes[-fifth:]) - median(sizes[fifth : 2 * fifth])
    return [
        row("Mean time reported for an empty program", reported, "time only", "hyperfine", 1),
        row("Wall time that each run adds, time only", added, "time only", "hyperfine", 2),
        row(f"The same with start-up, over {RUNS:,} runs", whole, "time only", "hyperfine", None),
        row(f"Wall time that each run adds, {len(EVENTS)} events", added, "events", "perf", 1),
        row(f"The same with start-up, over {RUNS:,} runs", whole, "events", "perf", None),
        below("Highest peak memory reported for an empty static program", max(peaks) / 1e6, 2),
        below(f"The agent's resident memory, at most, over {LONG_RUNS:,} runs", max(sizes), 20),
        below("Its growth from the second fifth of them to the last", growth, 0.5),
    ]


def agent_sizes():
    """In MB, sampled through a long campaign. The agent is known by a variable that it inherits."""
    mark = f"PERFCAST_BENCHMARK={os.getpid()}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    sizes = []
    with subprocess.Popen(["env", mark, *campaign(LONG_RUNS, EVENTS)], **quiet) as laptop:
        while laptop.poll() is None:
            found = [
                each for path in Path("/proc").glob("[0-9]*") if (each := agent_size(path, mark))
            ]
            if found:
                sizes.append(max(found))  # the other one only waits, on pages that they share
            time.sleep(0.2)
    stored(LONG_RUNS)
    return sizes


def agent_size(process, mark):
    with suppress(OSError):
        is_agent = b"-m\0perfcast_agent\0" in (process / "cmdline").read_bytes()
        if is_agent and f"{mark}\0".encode() in (process / "environ").read_bytes():
            return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
    return None


class Bench:
    """The emulated board, with the programs on it. All are linked dynamically and bound at load."""

    def __init__(self, board):
        self._board = board
        cc, build = "aarch64-linux-gnu-gcc", Path("build").absolute()
        output("make", "-C", ROOT / "aml_c", f"CC={cc}", f"BUILD={build}")
        self.run("command -v perf; ls /usr/include/papi.h")
        for path in (
            "include/papi.h",
            "include/papiStdEventDefs.h",
            "lib/aarch64-linux-gnu/libpapi.so",
        ):
            (build / Path(path).name).write_bytes(board.shell.get(f"/usr/{path}"))
        link = [f"-I{build}", f"-I{ROOT}/aml_c/include", f"-L{build}", "-Wl,-z,now,-rpath,/tmp"]
        builds = {
            "region_cost": [
                "region_cost.c",
                "-DWITH_PAPI",
                "-laml",
                "-lpapi",
                "-Wl,--allow-shlib-undefined",
            ],
            "instrumented": ["count_bits.c", "-DINSTRUMENTED", "-laml"],
            "count_bits": ["count_bits.c"],
        }
        for name, (source, *flags) in builds.items():
            output(cc, "-O2", PROGRAMS / source, *link, *flags, "-o", build / name)
        for name in (*builds, "aml-run", "libaml.so.0"):
            board.shell.put(f"/tmp/{name}", (build / name).read_bytes(), executable=True)
        self.run("sysctl kernel.perf_event_paranoid=1")

    def run(self, script):
        status, said = self._board.run(f"set -e; cd /tmp; {script}")
        if status:
            sys.exit(f"`{script}` failed on the board: {said}")
        return said

    def region_cost(self, tool, rounds, regions):
        """The instructions counted per region, and the nanoseconds in all."""
        events = "-e instructions" if tool == "named" else ""
        result = json.loads(
            self.run(
                f"sysctl -q kernel.perf_user_access={int(tool == 'user-reads')}\n"
                f"./aml-run --json {events} ./region_cost {tool} instructions {rounds} {regions}"
            )
        )
        count, nanoseconds = map(int, result["stderr_tail"].split())
        if tool == "named":
            count = result["regions"]["region"]["counts"][0]
        return count / regions, nanoseconds

    def print_whole_programs(self):
        ways = {
            "`perf stat`": "perf stat -x, -e cycles,instructions ./count_bits {}",
            "`perf stat`, user space": "perf stat -x, -e cycles:u,instructions:u ./count_bits {}",
            "`aml-run -k`": "./aml-run -k -e cycles,instructions ./count_bits {}",
            "`aml-run`": "./aml-run -e cycles,instructions ./count_bits {}",
            "`instrument_start` in `main`": "./instrumented {}",
        }
        count = r"(?m)^(\d+),,|(\d+)  (?:cycles|instructions)|^aml: \w+ (\d+)"
        rows = []
        for way, command in ways.items():
            said = self.run(f"{command.format(0)}; {command.format(2_000_000)}")
            rows.append([way, *(f"{int(''.join(each)):,}" for each in re.findall(count, said))])
        head = [
            f"{size}: {event}" for size in ("Tiny", "Large") for event in ("cycles", "instructions")
        ]
        print_table("Saeed's Table II (emulated)", ["Tool", *head], rows)

    def print_overheads(self):
        rows = []
        for size in REGION_SIZES:
            work = size // 2, min(1000, 50_000_000 // size)
            bare = self.region_cost("none", *work)[1]
            costs = [self.region_cost(tool, *work)[1] / bare - 1 for tool in TOOLS]
            rows.append([f"{size:,}", *(f"{cost:,.{0 if cost > 1 else 2}%}" for cost in costs)])
        title = "Time added, kernel included (emulated: an instruction takes 1 ns)"
        print_table(title, ["Instructions in a region", *TOOLS.values()], rows)


def board_goals():
    sys.path.insert(0, str(ROOT / "tests"))
    from support.board import SCRIPTS, boot_board

    cache = platformdirs.user_cache_path("perfcast-tests") / "board-with-peers"
    image = Path(os.environ.setdefault("PERFCAST_BOARD", str(cache)))
    if not (image / "initrd.cpio").exists():
        output(SCRIPTS / "build-board.sh", image, "linux-perf", "libpapi-dev")
    with boot_board(Path.cwd()) as board:
        bench = Bench(board)
        bench.print_whole_programs()
        bench.print_overheads()
        empty = {name: bench.region_cost(tool, 0, 1000)[0] for tool, name in TOOLS.items()}
        two_calls = int(bench.run("./region_cost two-calls instructions 0 1").split()[-1])
    papi, what = empty.pop("PAPI"), "Instructions in an empty region (emulated)"
    goals = {
        "`instrument_start` and `instrument_stop`": two_calls,
        "AML handle": empty["AML handle"],
    }
    return [
        versus(f"{what}: {name}", count, "PAPI", papi, 0.1 if name in goals else None, "", 1)
        for name, count in (goals | empty).items()
    ]


def main():
    parts = sys.argv[1:] or list(NEEDS)
    if not set(parts) <= set(NEEDS):
        sys.exit(__doc__)
    if missing := [name for part in parts for name in NEEDS[part] if not shutil.which(name)]:
        sys.exit(f"install {', '.join(missing)}")
    if os.environ.get("PERFCAST_BOARD"):
        os.environ["PERFCAST_BOARD"] = os.path.abspath(os.environ["PERFCAST_BOARD"])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = [
            row for part in parts for row in {"local": local_goals, "board": board_goals}[part]()
        ]
    print_table("Goals", ["What", "perfcast", "Peer", "Ratio", "Goal", ""], rows)
    return any(row[-1] == "MISSED" for row in rows)


if __name__ == "__main__":
    sys.exit(main())
