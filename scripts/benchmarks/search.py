"""Time the subset search against scikit-learn and R's leaps, then training and its growth.

    PERFCAST_DATA=FOLDER python scripts/benchmarks/search.py

The folder holds runtime/pitot.csv; without it, a synthetic table of the same shape is used.
Needs Rscript with leaps (Debian: r-cran-leaps). Exits 1 on a miss.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import combinations, islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

import perfcast

PROGRAMS, SIZE, ALPHA, SEEDS = 202, 6, 1e-3, range(3)
HOST, TARGET = "cortex-a53-hc20@iwasm-a", "cortex-a53-hc28@iwasm-a"
TRAINING_SECONDS = 15
GROWTH = 12  # for ten times the input: "about ten times"
LEAPS = """
library(leaps)
x <- as.matrix(read.table(commandArgs(TRUE)[1]))
took <- system.time(regsubsets(x, rep(1, nrow(x)), intercept = FALSE, nvmax = 6, really.big = TRUE))
cat(took[["elapsed"]])
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def counters(programs: int, events: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Collinear events, as a few causes drive them all. Nine of them decide the time."""
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1, (programs, 10)) @ rng.exponential(1, (10, events)) ** 3
    x *= rng.lognormal(0, 0.2, x.shape)
    y = x[:, rng.choice(events, 9, replace=False)].sum(axis=1) * rng.lognormal(0, 0.02, programs)
    return x / (x / y[:, None]).mean(axis=0), y


def scikit_learn_seconds(shares: np.ndarray) -> float:
    """Extrapolated from the first subsets."""
    tried, events, ones = 300, shares.shape[1], np.ones(len(shares))
    ridge = RidgeCV([ALPHA], fit_intercept=False, store_cv_results=True)
    subsets = islice(combinations(range(events), SIZE), tried)
    took = seconds(lambda: [ridge.fit(shares[:, each], ones) for each in subsets])
    return took / tried * math.comb(events, SIZE)


def leaps_seconds(shares: np.ndarray) -> float:
    with tempfile.NamedTemporaryFile("w") as file:
        np.savetxt(file.name, shares)
        return float(subprocess.check_output(["Rscript", "-e", LEAPS, file.name]))


def search_times(events: int, seed: int) -> list[float]:
    x, y = counters(PROGRAMS, events, seed)
    search = partial(perfcast.search_subsets, x, y, SIZE, ALPHA, top=1)
    ours = [seconds(partial(search, threads=threads)) for threads in (None, 1)]
    return [*ours, leaps_seconds(x / y[:, None]), scikit_learn_seconds(x / y[:, None])]


def compare_searches() -> bool:
    print("| Search | perfcast | One thread | leaps | scikit-learn | To leaps | To scikit-learn |")
    print("| --- |" + " --: |" * 6)
    for events in (33, 58):
        ours, alone, leaps, loop = np.median([search_times(events, seed) for seed in SEEDS], axis=0)
        print(
            f"| {SIZE} of {events} | {ours:.3f} s | {alone:.3f} s | {leaps:.3f} s | {loop:,.0f} s "
            f"| {leaps / ours:.1f}x | {loop / ours:,.0f}x |"
        )
    return ours < leaps


def paired_table() -> tuple[str, pd.DataFrame]:
    if folder := os.environ.get("PERFCAST_DATA"):
        table = pd.read_csv(Path(folder, "runtime/pitot.csv"), low_memory=False)
        return "pitot.csv", table[table["machine"].isin([HOST, TARGET])].copy()
    x, y = counters(249, 141, seed=0)
    names = {"workload": np.arange(len(y)).astype(str), "group": np.arange(len(y)).astype(str)}
    host = pd.DataFrame(x).add_prefix("e").assign(machine=HOST, seconds=x.sum(axis=1), **names)
    return "Synthetic", pd.concat([host, pd.DataFrame({"machine": TARGET, "seconds": y, **names})])


def disturbed(table: pd.DataFrame, copies: int, as_new_programs: bool) -> pd.DataFrame:
    copy = np.repeat(np.arange(copies), len(table)).astype(str)
    table = pd.concat([table] * copies, ignore_index=True)
    metrics = table.select_dtypes("number")
    table[list(metrics)] = metrics * np.random.default_rng(0).lognormal(0, 0.02, metrics.shape)
    for name in ("workload", "group") if as_new_programs else ():
        table[name] += "#" + pd.Series(copy)
    return table


def time_training() -> bool:
    name, table = paired_table()
    narrow = table[["machine", "workload", "group", "seconds", *table.columns[4:16]]]
    narrow = narrow.loc[:, ~narrow.columns.duplicated()]
    pairs = [
        (name, table, "Ten times the programs", disturbed(table, 10, True)),
        (
            "Repetitions",
            disturbed(narrow, 100_000 // len(table) + 1, False),
            "Ten times the repetitions",
            disturbed(narrow, 1_000_000 // len(table) + 1, False),
        ),
    ]
    print("\n| Training, with validation | Runs | Programs | Metrics | Time | Growth |")
    print("| --- |" + " --: |" * 5)
    times = []
    for pair in pairs:
        for label, runs in pair[:2], pair[2:]:
            times.append(seconds(partial(perfcast.train, runs, HOST, TARGET)))
            growth = f"{times[-1] / times[-2]:.1f}x" if len(times) % 2 == 0 else ""
            print(
                f"| {label} | {len(runs):,} | {runs['workload'].nunique():,} "
                f"| {runs.shape[1] - 3} | {times[-1]:.1f} s | {growth} |"
            )
    return times[0] < TRAINING_SECONDS and max(times[1] / times[0], times[3] / times[2]) < GROWTH


if __name__ == "__main__":
    sys.exit(not all([compare_searches(), time_training()]))
