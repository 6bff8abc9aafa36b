"""The kit: measuring with a POSIX shell and the launcher, where the agent cannot go."""

from perfcast.kit.link import queue_through_shell, run_through_shell
from perfcast.kit.link_facts import shell_facts
from perfcast.kit.results import Results, is_results, load_results, read_results

__all__ = [
    "Results",
    "is_results",
    "load_results",
    "queue_through_shell",
    "read_results",
    "run_through_shell",
    "shell_facts",
]
