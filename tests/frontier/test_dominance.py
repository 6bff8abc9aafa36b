import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from perfcast.frontier.dominance import optimal, regret

small_tables = arrays(
    float, st.tuples(st.integers(1, 25), st.integers(1, 5)), elements=st.integers(-2, 3)
)


@given(small_tables)
def test_optimal_follows_the_definition(values):
    beaten = [any((b <= a).all() and (b < a).any() for b in values) for a in values]
    assert list(optimal(values)) == [not each for each in beaten]


@given(small_tables)
def test_the_true_frontier_has_no_regret_and_nothing_has_all(values):
    assert regret(values, optimal(values)) == pytest.approx(0, abs=1e-12)
    assert regret(values, np.zeros(len(values), bool)) == 1


def test_regret_is_the_missed_share_of_the_hypervolume():
    truth = np.array([[1.0, 100], [10, 10], [100, 1]])
    assert regret(truth, np.array([True, False, True])) == pytest.approx(0.25 / 0.46)
