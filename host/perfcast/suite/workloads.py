"""The suite's workloads, as `scripts/calibrate_suite.py` counted them."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PROGRAMS = Path(__file__).absolute().parent / "programs"
HEADER = PROGRAMS / "suite.h"
CALIBRATION = PROGRAMS.with_name("workloads.csv")


@dataclass(frozen=True)
class Workload:
    """One program at one size."""

    program: str
    size: int
    checksum: str  # of the first round, so it holds for any number of rounds
    start_instructions: int  # loading the program and making its input
    round_instructions: int

    @property
    def name(self) -> str:
        return f"{self.program}-{self.size}"

    @property
    def source(self) -> Path:
        return PROGRAMS / f"{self.program}.c"

    def instructions(self, rounds: int) -> int:
        return self.start_instructions + rounds * self.round_instructions


@cache
def load_workloads() -> tuple[Workload, ...]:
    with CALIBRATION.open(encoding="ascii", newline="") as file:
        _header, *rows = csv.reader(file)
    return tuple(
        Workload(program, int(size), checksum, int(start), int(each_round))
        for program, size, checksum, start, each_round in rows
    )
