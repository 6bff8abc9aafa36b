"""One repetition: a run of the program for each pass of events."""

from __future__ import annotations

import os
import signal
import threading
from typing import Any

from perfcast_agent import cachegrind, metrics
from perfcast_agent.aml import Launcher
from perfcast_agent.conditions import Conditions
from perfcast_agent.files import Files, file_digest
from perfcast_protocol.messages import Recipe

_SHUTDOWN_SECONDS = 0.5


class Meter:
    def __init__(
        self,
        launcher: Launcher,
        cpus: list[int],
        conditions: Conditions,
        files: Files,
        stopping: threading.Event,
    ) -> None:
        self._launcher = launcher
        self._cpus = cpus
        self._conditions = conditions
        self._files = files
        self._stopping = stopping
        self._env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "TZ": "UTC0"}

    def measure(self, recipe: Recipe, warmup: int) -> dict[str, Any]:
        """The launcher's result for each pass up to the first that fails, and what it printed."""
        for _ in range(warmup):
            if self._pass(recipe, {"events": []}, {})["status"] != "ok":
                break
        self._conditions.wait_to_cool()
        outcome: dict[str, Any] = {"passes": []}
        for index, counting in enumerate(recipe.passes):
            result = self._pass(recipe, counting, {} if index else outcome)
            outcome["passes"].append(result)
            if result["status"] != "ok":
                break
        return outcome

    def _pass(
        self, recipe: Recipe, counting: dict[str, Any], seen: dict[str, Any]
    ) -> dict[str, Any]:
        cwd = recipe.cwd or self._files.clean_folder(recipe.files)
        env = recipe.env if recipe.cwd else {**self._env, "HOME": cwd, **recipe.env}
        place = {"cwd": cwd, "env": env, "cpus": self._cpus, "timeout": recipe.timeout}
        if recipe.setup:
            result = self._run(recipe.setup, {}, place)
            if result["status"] != "ok":
                return {**result, "stage": "setup"}
        keep = recipe.hash_output or any(metrics.needs_stdout(each) for _, each in recipe.metrics)
        stdout = os.path.join(self._files.scratch, "stdout") if keep else None
        stdin = recipe.stdin and os.path.join(cwd, recipe.stdin)
        streams = {"stdin": stdin, "stdout": stdout, "kernel": recipe.kernel}
        result = self._run(recipe.argv, counting, {**place, **streams})
        seen["conditions"] = self._conditions.sample()
        if result["status"] == "ok":
            seen["metrics"] = {
                name: metrics.extract(metric, result, cwd, stdout)
                for name, metric in recipe.metrics
            }
            if recipe.hash_output and stdout:
                seen["output_hash"] = file_digest(stdout)[:16]
            result["stderr_tail"] = ""  # of no more use, and slow on a serial line
        if recipe.cleanup:
            cleaned = self._run(recipe.cleanup, {}, place)
            if result["status"] == "ok" and cleaned["status"] != "ok":
                return {**cleaned, "stage": "cleanup"}
        return result

    def _run(self, argv: Any, counting: dict[str, Any], how: dict[str, Any]) -> dict[str, Any]:
        if "simulate" in counting:
            result = cachegrind.simulate(self._launcher, argv, counting["simulate"], **how)
        else:
            result = self._launcher.run(argv, events=counting.get("events", ()), **how)
        if result["signal"] == signal.SIGTERM:  # a reboot may reach the program just before us
            self._stopping.wait(_SHUTDOWN_SECONDS)
        if self._stopping.is_set():  # killed by us, so this is no result of the program's
            raise InterruptedError
        return result
