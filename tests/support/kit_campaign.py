"""A campaign with all that a recipe can ask for, and the rows that it must give."""

from hashlib import sha256

ODD = 'it\'s $(a) `b`; "c"\n*'
CAMPAIGN = r"""
repeat = 2
events = ["page-faults", "cycles"]

[[workload]]
name = "everything"
command = ["./show.sh", "{word}"]
files = ["show.sh", "my data"]
stdin = "my data/in put.txt"
setup = "sh -c 'test ! -e made && echo 12 > made'"
cleanup = "test -f out"
env = { WORD = "{word}" }
options = { word = ["plain", "it's $(a) `b`; \"c\"\n*"] }
same_output = true
warmup = 1

[workload.metrics]
out_bytes = "file-bytes:out"
printed_bytes = "stdout-bytes"
made = 'stdout:made (\d+)'
speed = 'stderr:([\d.]+) fps'

[[workload]]
name = "flood"
command = "seq 50000"
metrics = { last = 'stdout:^(\d+)$' }
same_output = true
repeat = 1

[[workload]]
name = "fails"
command = "sh -c 'echo no good >&2; exit 3'"
repeat = 1

[[workload]]
name = "unprepared"
command = "true"
setup = "false"
repeat = 1

[[workload]]
name = "hangs"
command = "sleep 600"
timeout = 0.05
repeat = 1
"""
SHOW = """
#!/bin/sh
[ "$1" = "$WORD" ] && [ "$HOME" = "$PWD" ] && [ -z "$STRAY" ] || exit 9
cat > out
echo spoiled > "my data/in put.txt"
echo "made $(cat made) $1"
echo "29.5 fps" >&2
"""


def write_campaign(project):
    project.write("show.sh", SHOW, executable=True)
    project.write("my data/in put.txt", "12345")
    return project.write("campaign.toml", CAMPAIGN)


def check_rows(rows):
    def hashed(text):
        return sha256(text.encode()).hexdigest()[:16]

    whole = [row for row in rows if row["workload"] == "everything"]
    assert sorted(row["word"] for row in whole) == [ODD, ODD, "plain", "plain"]
    for row in whole:
        printed = f"made 12 {row['word']}\n"
        assert (row["run_status"], row["run_output_hash"]) == ("ok", hashed(printed))
        assert (row["out_bytes"], row["made"], row["speed"]) == (5, 12, 29.5)
        assert row["printed_bytes"] == len(printed) and row["seconds"] > 0
    other = {row["workload"]: row for row in rows}
    assert other["flood"]["last"] == 50000
    assert other["flood"]["run_output_hash"] == hashed("".join(f"{n + 1}\n" for n in range(50000)))
    assert "status 3: no good" in other["fails"]["run_detail"]
    assert other["unprepared"]["run_detail"].startswith("setup:")
    assert other["hangs"]["run_status"] == "timeout"
    assert len(rows) == 8
