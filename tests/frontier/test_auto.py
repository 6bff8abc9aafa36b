import numpy as np
import pandas as pd
import pytest

from perfcast.frontier.dominance import optimal
from support.frontier_model import OBJECTIVES, SPACE, Meter, regret, transfer, true_table

TRUTH = true_table("board")


@pytest.fixture(scope="module")
def searched():
    meter = Meter("board")
    return transfer(measure=meter), meter.asked


def problems(result):
    return " | ".join(notice.problem for notice in result.notices)


def test_ten_measurements_find_a_frontier_that_differs_from_the_source(searched):
    result, asked = searched
    assert len({str(each) for each in asked}) == result.table["measured"].sum() == 10
    assert regret(result) < 0.02
    assert regret(transfer(measure=Meter("board"), budget=0)) > 0.2
    assert regret(transfer(measure=Meter("board"), method="paper")) > 0.2
    assert result.notices == []


def test_intervals_hold_the_truth_and_probabilities_follow_it(searched):
    table = searched[0].table
    assert TRUTH["seconds"].between(table["seconds_low"], table["seconds_high"]).mean() > 0.8
    best = optimal(TRUTH[OBJECTIVES].to_numpy())
    assert table["probability"][best].mean() > 0.7
    assert table["probability"][~best].mean() < 0.1


def test_a_measured_value_is_the_measurement(searched):
    result, asked = searched
    means = Meter("board").table(asked).groupby(list(SPACE))["seconds"].mean()
    reported = result.table.set_index(list(SPACE))["seconds"][means.index]
    assert list(reported) == pytest.approx(list(means), rel=1e-12)


def test_a_size_that_both_machines_share_is_exact(searched):
    table = searched[0].table
    for column in "size_bytes", "size_bytes_low", "size_bytes_high":
        assert list(table[column]) == list(TRUTH["size_bytes"])


def test_a_size_that_differs_is_not_taken_from_the_source():
    larger = Meter("board", lambda _, run: run | {"size_bytes": run["size_bytes"] * 1.02})
    table = transfer(measure=larger, budget=4).table
    assert list(table["size_bytes"]) == pytest.approx(list(TRUTH["size_bytes"] * 1.02), rel=0.005)


def test_an_interrupted_search_makes_the_same_choices(searched):
    _, asked = searched
    meter = Meter("board")
    stored = pd.concat([Meter("laptop").table(), Meter("board").table(asked[:6])])
    assert transfer(stored, suggest=3).suggestions.to_dict("records")[0] == asked[6]
    transfer(stored, measure=meter, budget=4)
    assert meter.asked == asked[6:]


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_suggestions_are_distinct_and_unmeasured(searched, method):
    stored = pd.concat([Meter("laptop").table(), Meter("board").table(searched[1])])
    result = transfer(stored, suggest=100, method=method)
    assert sorted(result.suggestions.index) == list(result.table.index[~result.table["measured"]])


def test_a_budget_past_the_space_measures_each_configuration_once():
    meter = Meter("board")
    result = transfer(measure=meter, budget=1000, space=SPACE.head(5))
    assert len(meter.asked) == len(result.table) == 5


def test_an_outlying_repetition_is_left_out():
    stored = Meter("board").table()
    stored.loc[0, "seconds"] *= 2
    table = transfer(pd.concat([Meter("laptop").table(), stored])).table
    assert table["seconds"][0] == pytest.approx(TRUTH["seconds"][0], rel=0.03)


def test_three_objectives_that_are_maximised_negative_or_zero():
    def change(configuration, run):
        return {"gain": -run["seconds"], "slack": configuration["level"] - 4} | {
            "ratio": 8e6 / run["size_bytes"]
        }

    result = transfer(
        Meter("laptop", change).table(),
        minimize=["slack"],
        maximize=["gain", "ratio"],
        measure=Meter("board", change),
    )
    table = result.table
    assert list(table["slack"]) == list(SPACE["level"] - 4)
    assert (table["gain"] / -TRUTH["seconds"] - 1).abs().median() < 0.1
    assert (table["gain_low"] < table["gain"]).all() and (table["gain"] < table["gain_high"]).all()
    best = optimal(np.c_[SPACE["level"], TRUTH[OBJECTIVES]])
    assert (table["optimal"] == best).mean() > 0.85


def test_failures_are_missing_and_their_region_is_avoided():
    meter = Meter("board", lambda options, run: run if options["level"] < 7 else None)
    result = transfer(measure=meter, budget=14)
    table = result.table
    assert 0 < table["failed"].sum() <= 4
    assert table.loc[table["failed"], [*OBJECTIVES, "seconds_low"]].isna().all(axis=None)
    assert not table["optimal"][table["failed"] | (SPACE["level"] == 8)].any()
    assert "failed" in problems(result)


def test_what_fails_on_the_source_is_not_tried_on_the_target():
    table, meter = Meter("laptop").table(), Meter("board")
    table["run_status"] = np.where(table["finder"] == "hash", "failed", "ok")
    result = transfer(table, measure=meter, budget=5)
    assert list(result.table["failed"]) == list(SPACE["finder"] == "hash")
    assert all(each["finder"] != "hash" for each in meter.asked)


def test_a_target_on_which_everything_fails_has_no_frontier():
    result = transfer(measure=lambda _: [], budget=4)
    assert not result.table["optimal"].any()
    assert "4 of 4 configurations failed" in problems(result)


def test_the_fastest_under_a_size():
    result = transfer(minimize=["seconds"], where=["size_bytes<4MB"], measure=Meter("board"))
    best = TRUTH[TRUTH["size_bytes"] < 4e6]["seconds"].idxmin()
    assert list(result.points.index) == [best]
    assert result.table["measured"][best] and result.table["probability"][best] > 0.9


def test_a_limit_on_a_predicted_metric_and_on_an_option():
    meter, where = Meter("board"), ["seconds <= 12s", "finder != chain"]
    result = transfer(minimize=["size_bytes"], where=where, measure=meter)
    fitting = TRUTH[(TRUTH["seconds"] <= 12) & (TRUTH["finder"] != "chain")]
    assert result.points["size_bytes"].iloc[0] == fitting["size_bytes"].min()
    assert all(each["finder"] != "chain" for each in meter.asked)


def test_a_limit_that_nothing_meets():
    result = transfer(where=["size_bytes<0"], measure=Meter("board"), budget=5)
    assert result.points.empty
    assert "no configuration is expected to have size_bytes < 0" in problems(result)


def test_configurations_within_noise_share_a_point():
    def free_check(options, run):
        return run | {"seconds": run["seconds"] / (1 + 0.3 * options["check"])}

    table = pd.concat([Meter(name, free_check).table() for name in ("laptop", "board")])
    points = transfer(table).points.groupby("frontier_point")
    assert (points[["level", "finder"]].nunique() == 1).all(axis=None)
    assert (points.size() == 2).mean() > 0.7
    assert points["optimal"].first().all()


def test_a_source_that_says_little_is_reported():
    def unrelated(options, run):
        return run | {"seconds": np.random.default_rng(list(str(options).encode())).lognormal()}

    result = transfer(measure=Meter("board", unrelated))
    assert "laptop says little about seconds on board" in problems(result)


def test_no_measurement_on_the_target_is_reported():
    assert "nothing was measured on board" in problems(transfer(suggest=2))


def test_a_budget_for_the_source():
    laptop = Meter("laptop")
    result = transfer(
        pd.DataFrame({"machine": []}),
        space=SPACE,
        measure=Meter("board"),
        measure_source=lambda configurations: map(laptop, configurations),
        source_budget=21,
    )
    assert len(laptop.asked) == result.source_table["measured"].sum() == 21
    assert regret(result) < 0.05


def test_options_match_however_they_are_typed():
    typed = Meter("laptop").table().astype({"level": float, "check": str})
    result = transfer(typed, space=SPACE, measure=Meter("board"), budget=3)
    assert result.table[list(SPACE)].equals(SPACE)
    assert result.source_table["measured"].all()


def test_a_large_space_that_the_source_has_sampled():
    space = pd.DataFrame(np.indices((9, 9, 9, 9)).reshape(4, -1).T, columns=list("abcd"))

    def metrics(rows, slowness):
        return {"seconds": slowness * (1 + rows["a"] + rows["b"]), "error": 1 / (1 + rows["a"])}

    sampled = space.sample(100, random_state=0)
    result = transfer(
        sampled.assign(machine="laptop", **metrics(sampled, 1)),
        options=None,
        space=space,
        minimize=["seconds", "error"],
        measure=lambda options: [metrics(options, 5)],
        budget=4,
    )
    assert len(result.table) == 9**4
    assert (result.table["seconds"] / metrics(space, 5)["seconds"] - 1).abs().median() < 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_any_small_table_gives_a_consistent_result(seed):
    """Constant, tiny, huge, signed and missing values, with one configuration or a few."""
    rng = np.random.default_rng(seed)
    palettes = [[0], [5], [0, 1], [-3, 0, 2.5], [1e-9, 1, 1e12], [1, 2, np.nan, np.inf], [-1, -2]]
    first, second = (palettes[each] for each in rng.choice(len(palettes), 2))

    def measure(_configuration):
        return [{"a": rng.choice(first), "b": rng.choice(second)} for _ in range(1 + seed % 3)]

    space = SPACE.sample(rng.choice([1, 2, 12]), random_state=seed)
    known = space.head(rng.integers(1, 13)).to_dict("records")
    runs = [each | run for each in known for run in measure(each)]
    runs.append(known[0] | {"a": first[0], "b": second[0]})
    table = transfer(
        pd.DataFrame(runs).assign(machine="laptop"),
        minimize=["a"],
        maximize=["b"],
        space=space,
        measure=measure,
        budget=5,
        suggest=2,
    ).table
    working = table[~table["failed"]]
    assert np.isfinite(working[["a", "b"]]).all(axis=None)
    assert not (working["a"] < working["a_low"]).any()
    assert not (working["a"] > working["a_high"]).any()
    assert table["probability"].between(0, 1).all()
    assert table["optimal"].any() or not working["measured"].any()
    assert table["frontier_point"][table["optimal"]].notna().all()
