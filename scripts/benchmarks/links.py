"""Serial lines and SSH: how quick they are, and that a bad cable changes no result.

The board is emulated, and a relay stands in for the cable. Needs QEMU, an aarch64 cross gcc and
OpenSSH. Exits 1 if a result is wrong.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.board import Board, boot_board
from support.campaigns import stored_runs
from support.relay import Relay
from support.serial_campaigns import has_right_sizes, write_loop_campaign, write_sizes_campaign
from support.servers import shell_with, start_sshd

BAUD = 115_200
BAD_CABLE = {"error_rate": 1 / 2000, "kernel_seconds": 2}
RUNS = 200
SERIAL_BYTES, SSH_BYTES = 120_000, 30_000_000


def timed(work: Callable, *arguments: object, **keywords: object) -> float:
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


class Laptop:
    """The command, with a store and a cache that start empty."""

    def __init__(self, folder: Path, board: Board) -> None:
        folder.mkdir()
        self.folder = folder
        self._env = {**os.environ, **board.env, "PERFCAST_CACHE": str(folder / "cache")}
        self._env.pop("PERFCAST_STORE", None)

    def seconds(self, *words: str) -> float:
        command = [Path(sys.executable).with_name("perfcast"), *words]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, env=self._env, capture_output=True)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return time.perf_counter() - start

    def deploy(self, name: str, address: str) -> float:
        return self.seconds("deploy", name, address, "--directory", f"/tmp/{name}")

    def upload_rate(self, name: str) -> float:
        """Of data that does not compress. The second run finds it there, and gives the overhead."""
        (self.folder / "noise").write_bytes(random.Random(name).randbytes(SERIAL_BYTES))
        words = "stat", "--on", name, "--upload", "noise", "-r", "1", "--", "true"
        self.seconds("stat", "--on", name, "-r", "1", "--", "true")  # the first has more to set up
        return SERIAL_BYTES / (self.seconds(*words) - self.seconds(*words))


def share(rate: float) -> str:
    return f"{rate / 1000:.1f} kB/s, {rate / (BAUD / 10):.0%} of the line"


def clean_line(folder: Path, board: Board) -> bool:
    laptop = Laptop(folder, board)
    with Relay(board.serial_port, BAUD) as relay:
        address = relay.serial_address("root")
        row("First deploy, from the login prompt", f"{laptop.deploy('clean', address):.1f} s")
        row("Upload by the agent", share(laptop.upload_rate("clean")))
        with shell_with(address, board.env) as shell:
            data = random.Random(0).randbytes(SERIAL_BYTES // 2)
            row("Upload by the shell alone", share(len(data) / timed(shell.put, "/tmp/put", data)))
        row("First deploy over SSH, to compare", f"{laptop.deploy('ssh', board.address):.1f} s")
        counts = []
        for name in ("clean", "ssh"):
            laptop.seconds("run", write_loop_campaign(folder), "--on", name)
            runs = [each for each in stored_runs(folder) if each.machine == name]
            counts.append(median(each.instructions for each in runs))
    row("Instructions of one loop, serial and SSH", f"{counts[0]:,} and {counts[1]:,}")
    return abs(counts[0] / counts[1] - 1) <= 0.001


def bad_line(folder: Path, board: Board) -> bool:
    laptop = Laptop(folder, board)
    with Relay(board.serial_port, BAUD, **BAD_CABLE) as relay:
        seconds = laptop.deploy("bad", relay.serial_address("root"))
        row("First deploy, from the login prompt", f"{seconds:.1f} s")
        seconds = laptop.seconds("run", write_sizes_campaign(folder, RUNS), "--on", "bad")
    is_right = has_right_sizes(folder, RUNS)
    row(f"A campaign of {RUNS} runs", f"{seconds:.1f} s, {'all right' if is_right else 'WRONG'}")
    row("Bytes dropped or changed", f"{relay.faults} of {relay.up.carried + relay.down.carried:,}")
    return is_right


def ssh_on_loopback(folder: Path) -> None:
    folder.mkdir()
    data = random.Random(0).randbytes(SSH_BYTES)
    with start_sshd(folder) as sshd:
        known_hosts = f"UserKnownHostsFile={sshd.key.with_name('known_hosts')}"
        ssh = ["ssh", "-F", os.devnull, "-i", sshd.key, "-o", known_hosts, sshd.address]

        def theirs(sent: bytes) -> None:
            checked = f"cat >{folder}/file && sha256sum {folder}/file >/dev/null"
            subprocess.run([*ssh, checked], input=sent, env={**os.environ, **sshd.env}, check=True)

        def ours(sent: bytes) -> None:
            with shell_with(sshd.address, sshd.env) as shell:
                shell.put(f"{folder}/file", sent)

        for task, sent in (("a byte", b"x"), (f"{SSH_BYTES // 10**6} MB", data)):
            own, peer = (median(timed(each, sent) for _ in range(3)) for each in (ours, theirs))
            row(
                f"Log in, send and verify {task}",
                f"{own:.2f} s",
                f"{peer:.2f} s",
                f"{own / peer:.1f}",
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with boot_board(folder) as board:
            heading(f"Emulated board, clean line at {BAUD} baud", "Result")
            is_right = clean_line(folder / "clean", board)
            heading("The same, with 1 byte in 2,000 damaged and kernel messages", "Result")
            is_right &= bad_line(folder / "bad", board)
        heading("SSH on loopback, by the shell alone", "perfcast", "OpenSSH", "Ratio")
        ssh_on_loopback(folder / "ssh")
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
