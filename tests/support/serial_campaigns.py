"""Campaigns whose right answers are known, for judging a link."""

from support.campaigns import stored_runs, write_campaign

LOOP_SOURCE = """
int main(void) {
    for (volatile int left = 250000; left; left--) {}
    return 0;
}
"""


def write_loop_campaign(folder):
    (folder / "loop.c").write_text(LOOP_SOURCE)
    (folder / "loop.toml").write_text(
        'repeat = 3\nevents = ["instructions"]\n'
        '[[workload]]\nname = "loop"\nsources = ["loop.c"]\ncommand = "./loop"\n'
    )
    return "loop.toml"


def write_sizes_campaign(folder, runs):
    """Each run prints as many bytes as its option says, from a file that must be uploaded."""
    (folder / "input").write_bytes(bytes(range(256)) * 8)
    more = (
        f'files = ["input"]\noptions = {{ n = {list(range(1, runs + 1))} }}\n'
        'metrics = { size_bytes = "stdout-bytes" }\n'
    )
    return write_campaign(folder, "dd if=input bs={n} count=1", "repeat = 1", more)


def has_right_sizes(folder, runs):
    found = sorted((run.n, run.size_bytes, run.status) for run in stored_runs(folder))
    return found == [(n, n, "ok") for n in range(1, runs + 1)]
