import pytest

from perfcast_agent.metrics import extract, last_number


@pytest.mark.parametrize(
    ("pattern", "text", "number"),
    [
        (r"(\S+) fps", "10 fps\n12.5 fps\n", 12.5),
        (r"^-?\d+$", "size 3\n-7\n", -7),
        (r"(\S+) fps", "no match", None),
        (r"(\S+) fps", "nan fps", None),
        (r"(\S+) fps", "many fps", None),
        (r"a|(\d)", "a", None),
    ],
)
def test_the_number_is_the_last_match_or_missing(pattern, text, number):
    assert last_number(pattern, text) == number


def test_a_file_that_was_not_written_has_no_size(tmp_path):
    (tmp_path / "out").write_bytes(b"12345")
    assert extract("file-bytes:out", {}, str(tmp_path), None) == 5
    assert extract("file-bytes:other", {}, str(tmp_path), None) is None
