import itertools

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """12 configurations, twice on each machine. Only on `pi` is the check `sha` the slower."""
    noise = np.random.default_rng(0)
    rows = []
    for machine, level, check, _ in itertools.product(
        ["laptop", "pi", "server"], range(1, 7), ["crc", "sha"], range(2)
    ):
        seconds = level**1.5 * {"laptop": 1, "pi": 6, "server": 0.5}[machine]
        seconds *= (2.5 if machine == "pi" else 0.8) if check == "sha" else 1
        size = 1000 // level + 32 * (check == "sha")
        rows.append((machine, level, check, seconds * noise.lognormal(0, 0.02), size))
    return pd.DataFrame(rows, columns=["machine", "level", "check", "seconds", "size_bytes"])
