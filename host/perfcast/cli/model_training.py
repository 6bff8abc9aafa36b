"""Training, with what only the store knows: which host it was, and what that can count."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from perfcast.cli.data import load_table
from perfcast.cli.measuring import find_machine
from perfcast.cli.model_host import described, identity
from perfcast.cli.progress import progress_rows
from perfcast.columns import metric_columns
from perfcast.errors import InputError
from perfcast.events import canonical, is_event, plan_passes, split_events
from perfcast.machines.machine import Machine
from perfcast.runtime import Model, train
from perfcast.runtime.kinds import comes_with_every_run, needs_counter
from perfcast.runtime.runs import text
from perfcast.store import Store


def train_model(
    store: Path,
    data: Path | None,
    columns: list[str] | None,
    host: str,
    target: str,
    one_pass: bool,
    names: dict[str, list[str]],
    **settings: Any,
) -> Model:
    """`names` are the columns that the user typed, by the argument of `train` that they are for."""
    typed = [name for each in names.values() for name in each]
    table = load_table(store, data, columns, options=settings["options"], metrics=typed[:1])
    names = {role: _columns(table, each) for role, each in names.items()}
    (predict,) = names.pop("predict")
    runs = table[text(table, "machine") == host]
    wanted = [predict, *names["keep"], *names["include"]]
    names["exclude"] += [name for name in _unmeasurable(runs) if name not in wanted]
    with progress_rows() as add_row:
        settings |= {**names, "progress": partial(add_row(target), "training")}
        fit = partial(train, table, host, target, predict, **settings)
        model = _in_one_pass(fit, find_machine(store, host), runs) if one_pass else fit()
    return model if data else replace(model, host_facts=_host_facts(store, host, runs))


def _columns(table: pd.DataFrame, typed: list[str]) -> list[str]:
    """An event goes by any of its names, and several may be joined by commas."""
    spelling = {canonical(str(name)): name for name in table}
    names = [name for each in typed for name in ([each] if each in table else split_events(each))]
    return [name if name in table else spelling.get(canonical(name), name) for name in names]


def _unmeasurable(runs: pd.DataFrame) -> list[str]:
    """A campaign's own metrics and its regions, which a new program's run would lack."""
    ours = runs[text(runs, "run_facts") != ""]
    others = (name for name in metric_columns(ours) if ours[name].notna().any())
    return [name for name in others if not (is_event(name) or comes_with_every_run(name))]


def _in_one_pass(fit: partial[Model], machine: Machine, runs: pd.DataFrame) -> Model:
    machine = described(machine)
    if machine.counters == "cachegrind":  # it simulates every event at once
        return fit()
    counted = [name for name in metric_columns(runs) if runs[name].notna().any()]
    events = [name for name in counted if is_event(name) and needs_counter(name)]
    passes = plan_passes(machine, events).passes
    most = max(len(each["events"]) for each in passes) - 1 if len(passes) > 1 else len(events)
    if fit.keywords["max_events"] is not None:
        most = min(most, fit.keywords["max_events"])
    for count in range(most, -1, -1):  # some events cannot share a pass
        model = fit(max_events=count)
        if len(plan_passes(machine, model.events).passes) == 1:
            return model
    raise InputError(f"{machine.name} cannot count the included events at once: include fewer")


def _host_facts(store: Path, host: str, runs: pd.DataFrame) -> dict[str, str]:
    names = text(runs, "run_facts")
    if (names == "").all():
        return {}
    with Store(store, create=False) as opened:
        return identity(opened.facts(names[names != ""].iloc[-1]), opened.machine(host))
