"""Many machines at once, over a real sshd on loopback, against one machine in the same run."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.campaigns import stored_runs, write_campaign
from support.servers import start_sshd

MACHINES = 34
RUNS, SECONDS = 20, 1


def main() -> None:
    with tempfile.TemporaryDirectory() as name, start_sshd(Path(name)) as sshd:
        folder = Path(name)

        def perfcast(*words: str) -> float:
            start = time.perf_counter()
            subprocess.run(
                [Path(sys.executable).with_name("perfcast"), *words],
                cwd=folder,
                env=os.environ | sshd.env,
                capture_output=True,
                check=True,
            )
            return time.perf_counter() - start

        names = [f"vm{number}" for number in range(MACHINES + 1)]
        for each in names:
            perfcast("deploy", each, sshd.address, "--shared", "--directory", f"{folder}/{each}")
        campaign = write_campaign(folder, f"sleep {SECONDS}", f"repeat = {RUNS}")
        one = perfcast("run", campaign, "--on", names[0])
        many = perfcast("run", campaign, *(f"--on={each}" for each in names[1:]))
        assert len(stored_runs(folder)) == RUNS * len(names)
    print(f"| {RUNS} runs of `sleep {SECONDS}` on | Wall time | Ratio |\n| --- | --- | --- |")
    print(f"| 1 machine | {one:.1f} s | 1 |")
    print(f"| {MACHINES} machines | {many:.1f} s | {many / one:.2f} |")


if __name__ == "__main__":
    main()
