"""Commands that arrive whole, or not at all, on a line that damages bytes.

A small loop in the board's shell runs only lines that match their checksum, and brackets what each
prints with that checksum. A line never reorders, so an answer proves that every earlier request
still unanswered was lost. After a silence we send an empty request, to get that proof.
"""

import hashlib
import itertools
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from secrets import randbelow

from perfcast.errors import LinkError
from perfcast.machines.links.link import STALL_SECONDS, Pipe, halved

GREETING = "perfcast has this console"

_TAG_DIGITS = 12
_WINDOW_BYTES = 3000  # a terminal holds 4,096
_MOST_IN_FLIGHT = 8
_ANSWER = re.compile(rb"([0-9a-f]{%d})\)" % _TAG_DIGITS)

# This must fit a line editor's 512 bytes. One Ctrl-C may be noise, so it takes two to leave.
_LOOP = (
    'LC_ALL=C;_t=$(stty -g);trap "stty $_t" 0;trap "\\$_i;_i=exit" 2;'
    'stty raw -echo isig icrnl noflsh quit "^-" susp "^-"||exit;echo {ready};'
    "while IFS= read -r _l||[ -t 0 ];do _c=${{_l#* }};"
    '_h=$(printf %s "$_c"|md5sum);_h=${{_h%{unused}  -}};'
    'case $_l in "#$_h "*)_i=;printf "$_h(";eval "$_c";printf "$_h)";;'
    '"")printf "{greeting}: Ctrl-C twice\\r\\n";esac;done'
)


def md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).hexdigest().encode()


def checked_line(command: bytes) -> bytes:
    """A comment to any other shell, should ours have gone."""
    return b"#%s %s\n" % (md5(command)[:_TAG_DIGITS], command)


def bootstrap_line(ready: str) -> bytes:
    """Starts the loop if it arrives undamaged, and otherwise does nothing."""
    greeting = GREETING.replace(" ", '"" ', 1)
    loop = _LOOP.format(ready=halved(ready), unused="?" * (32 - _TAG_DIGITS), greeting=greeting)
    digest = md5(f"{loop}\n".encode())[:_TAG_DIGITS].decode()
    guard = f'printf "%s\\n" "$1"|md5sum|grep -q ^{digest}&&eval "$1"'
    return f" sh -c '{guard}' sh '{loop}'\r".encode()


EXIT_LINE = b"\n" + checked_line(b"exit")


class CheckedLines:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._numbers = itertools.count(randbelow(10**6))
        self._patience = 0.25 + 1000 / (pipe.bytes_per_second or 11_520)

    def exchange(
        self,
        commands: Sequence[bytes],
        is_sound: Callable[[int, bytes], bool] = lambda index, answer: True,
        timeout: float = STALL_SECONDS,
    ) -> list[bytes]:
        """What each command printed. They may run in any order, and more than once."""
        answers: dict[int, bytes] = {}
        waiting = deque(range(len(commands)))
        in_flight: dict[bytes, tuple[int | None, int]] = {}  # by tag: index and size, in order sent
        progressed = heard = time.monotonic()
        patience = self._patience
        while len(answers) < len(commands):
            while waiting and _has_room(in_flight, commands[waiting[0]]):
                index = waiting.popleft()
                in_flight[self.send(commands[index])] = index, len(commands[index])
            found = self._pipe.take_until(_ANSWER.pattern, min(self._patience / 4, timeout))
            now = time.monotonic()
            if found and (tag := found[1][:-1]) in in_flight:
                heard, patience = now, self._patience
                for earlier in list(itertools.takewhile(tag.__ne__, in_flight)):
                    if (lost := in_flight.pop(earlier)[0]) is not None:
                        waiting.appendleft(lost)
                if (answered := in_flight.pop(tag)[0]) is not None:
                    _, opened, answer = found[0].rpartition(tag + b"(")
                    if opened and is_sound(answered, answer):
                        answers[answered], progressed = answer, now
                    else:
                        waiting.appendleft(answered)
            elif now - progressed > timeout:
                raise LinkError(
                    f"no answer from {self._pipe.name} in {timeout:g} s: check the link"
                )
            elif now - heard > patience:
                in_flight[self.send(b":", fresh_line=True)] = None, 0
                heard, patience = now, min(patience * 1.5, STALL_SECONDS / 3)
        return [answers[index] for index in range(len(commands))]

    def send(self, command: bytes, fresh_line: bool = False) -> bytes:
        """Returns the tag, which differs each time. A fresh line ends any that lost its end."""
        line = checked_line(b"%s #%x" % (command, next(self._numbers)))
        self._pipe.write(b"#\n" * fresh_line + line)
        return line[1 : 1 + _TAG_DIGITS]


def _has_room(in_flight: dict[bytes, tuple[int | None, int]], command: bytes) -> bool:
    sizes = [size for _, size in in_flight.values() if size]
    return not sizes or (len(sizes) < _MOST_IN_FLIGHT and sum(sizes) + len(command) < _WINDOW_BYTES)
