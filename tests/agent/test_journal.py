import pytest

from perfcast_agent.journal import Journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journals" / "one"


def opened(path):
    journal = Journal(str(path))
    assert journal.try_acquire()
    return journal


def test_results_wait_for_the_next_agent_until_they_are_stored(path):
    journal = opened(path)
    journal.record("a", {"n": 1}, sync=False)
    journal.record("b", {"n": 2}, sync=True)
    journal.forget(["a"])
    journal.close()
    journal = opened(path)
    assert (journal.held(), journal.find("a"), journal.find("b")) == (["b"], None, {"n": 2})


@pytest.mark.parametrize("torn", [b'b {"n"', b'b {"n\0\0\0": 2}\n'])
def test_a_line_torn_by_a_power_cut_is_dropped(path, torn):
    path.parent.mkdir()
    path.write_bytes(b'a {"n": 1}\n' + torn)
    journal = opened(path)
    journal.record("c", {"n": 3}, sync=False)
    assert [journal.find(key) for key in "abc"] == [{"n": 1}, None, {"n": 3}]


def test_the_file_stays_small_while_results_are_acknowledged(path):
    journal = opened(path)
    journal.record("kept", {"n": 0}, sync=False)
    for number in range(5_000):
        journal.record(str(number), {"text": "x" * 1000}, sync=False)
        journal.forget([str(number)])
    assert path.stat().st_size < 2**21
    assert journal.find("kept") == {"n": 0}


def test_the_holder_learns_that_a_successor_waits(path):
    holder, successor = opened(path), Journal(str(path))
    assert not holder.is_wanted()
    assert not successor.try_acquire()
    assert holder.is_wanted()
    holder.close()
    assert successor.try_acquire()
