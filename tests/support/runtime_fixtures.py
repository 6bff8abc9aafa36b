"""Two imaginary machines with known costs, and a model trained on them."""

import pytest

EVENTS = {"loads": 0.3, "cache-misses": 0.004, "branch-misses": 0.01, "stores": 0.1}


def imagined_runs(count=40, seed=0, longer=1, noise=0.01, name="p"):
    """A run of each program on `host` and on `board`, which pays far more for a cache miss."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(seed)
    work = longer * 1e9 * rng.lognormal(0, 0.7, count)
    counts = {event: work * rate * rng.uniform(0.1, 2, count) for event, rate in EVENTS.items()}
    host = pd.DataFrame({"instructions": work, **counts}).round()
    misses, mistakes = host["cache-misses"], host["branch-misses"]
    cycles = (0.4 * work + 20 * misses + 15 * mistakes) * rng.lognormal(0, noise, count)
    slower = (2e7 + work + 0.5 * host["loads"] + 250 * misses) * rng.lognormal(0, noise, count)
    names = {"workload": [f"{name}{i}" for i in range(count)]}
    names["group"] = [f"{name}-group{i // 2}" for i in range(count)]
    seconds = cycles / 3e9
    clocks = {"seconds": seconds, "user_seconds": 0.99 * seconds, "system_seconds": 0.0}
    on_host = host.assign(machine="host", **names, cycles=cycles, **clocks)
    on_board = pd.DataFrame({"machine": "board", **names, "seconds": slower / 1e9})
    return pd.concat([on_host, on_board.assign(bytes_read=64 * misses)], ignore_index=True)


@pytest.fixture(scope="session")
def imagined_model():
    import perfcast

    about = {"run_scope": "user", "run_counters": "pmu", "run_build": "gcc -O2"}
    runs = imagined_runs().assign(**about, **{"context-switches": 1})
    return perfcast.train(runs, host="host", target="board")
