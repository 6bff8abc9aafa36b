"""Passwords and questions. Nothing typed is ever written to a file."""

import getpass
import os
import threading
from dataclasses import dataclass, field

PASSWORD_VARIABLE = "PERFCAST_PASSWORD"

_TERMINAL = "/dev/tty"
_one_prompt = threading.Lock()


@dataclass
class Login:
    accept_host_key: bool = False
    interactive: bool = True
    _typed: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    @property
    def can_ask(self) -> bool:
        try:
            os.close(os.open(_TERMINAL, os.O_RDWR | os.O_NOCTTY))
        except OSError:
            return False
        return self.interactive

    def secret(self, prompt: str) -> str | None:
        """From the environment, or as typed earlier at this prompt, or from the user."""
        if PASSWORD_VARIABLE in os.environ:
            return os.environ[PASSWORD_VARIABLE]
        if prompt not in self._typed and (typed := self.ask(prompt)) is not None:
            self._typed[prompt] = typed
        return self._typed.get(prompt)

    def forget(self, prompt: str) -> bool:
        """Drop a secret that was refused. Returns whether asking again could give another."""
        return bool(self._typed.pop(prompt, None))

    def ask(self, prompt: str) -> str | None:
        if not self.can_ask:
            return None
        with _one_prompt:
            try:
                return getpass.getpass(f"{prompt}: ")
            except EOFError:
                return None

    def confirm(self, question: str) -> bool:
        if not self.can_ask:
            return False
        with _one_prompt, open(_TERMINAL, "r+b", buffering=0) as terminal:
            terminal.write(f"{question} [y/N] ".encode())
            return terminal.readline().strip().lower() in (b"y", b"yes")


def without_password() -> dict[str, str]:
    """The environment for programs that we start."""
    return {name: value for name, value in os.environ.items() if name != PASSWORD_VARIABLE}
