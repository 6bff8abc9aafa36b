"""The kit: measuring with a POSIX shell and the launcher, where the agent cannot go."""

from perfcast.kit.link import queue_through_shell, release_through_shell, run_through_shell
from perfcast.kit.link_facts import shell_facts
from perfcast.kit.results import Results, parse_results

__all__ = [
    "Results",
    "parse_results",
    "queue_through_shell",
    "release_through_shell",
    "run_through_shell",
    "shell_facts",
]
