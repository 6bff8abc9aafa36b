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
from typing import NamedTuple

from perfcast.errors import LinkError
from perfcast.machines.address import USUAL_BAUD
from perfcast.machines.links.link import STALL_SECONDS, Pipe, halved

GREETING = "perfcast has this console"

_TAG_DIGITS = 12
_WINDOW_BYTES = 3900  # a terminal holds 4,096
_MOST_IN_FLIGHT = 6
_MOST_PER_LINE = 4
_CLEAN_AFTER = 20
_SLOWEST_PACE = 2.0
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


class _Request(NamedTuple):
    commands: list[int]  # by index; none in a request that only asks for proof
    size: int


class CheckedLines:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._numbers = itertools.count(randbelow(10**6))
        self._unharmed = _CLEAN_AFTER  # requests since the last that was damaged
        self._pace = 0.0  # seconds that the board has lately needed for a request

    @property
    def is_clean(self) -> bool:
        return self._unharmed >= _CLEAN_AFTER

    def seconds_for(self, size: int) -> float:
        """How long this many bytes may take to be answered."""
        on_line = (size + 200) / (self._pipe.bytes_per_second or USUAL_BAUD / 10)
        return 0.3 + 2 * max(on_line, self._pace)

    def tell(self, commands: Sequence[bytes], done: Callable[[int], None] | None = None) -> None:
        """Run commands that print nothing. A check costs a process, so they may share lines."""
        counter = itertools.count(1)

        def count(index: int, answer: bytes) -> bool:
            if done:
                done(next(counter))
            return True

        self._exchange(commands, count, STALL_SECONDS, _MOST_PER_LINE)

    def ask(
        self, commands: Sequence[bytes], is_sound: Callable[[int, bytes], bool], timeout: float
    ) -> list[bytes]:
        """What each command printed. They may run in any order, and more than once."""
        return self._exchange(commands, is_sound, timeout, 1)

    def send(self, command: bytes, fresh_line: bool = False) -> bytes:
        """Returns the tag, which differs each time. A fresh line ends any that lost its end."""
        line = checked_line(b"%s #%x" % (command, next(self._numbers)))
        self._pipe.write(b"#\n" * fresh_line + line)
        return line[1 : 1 + _TAG_DIGITS]

    def _exchange(
        self,
        commands: Sequence[bytes],
        is_sound: Callable[[int, bytes], bool],
        timeout: float,
        per_line: int,
    ) -> list[bytes]:
        answers: dict[int, bytes] = {}
        waiting = deque(range(len(commands)))
        in_flight: dict[bytes, _Request] = {}  # by tag, in the order sent
        progressed = heard = answered = time.monotonic()
        silences = 0
        while len(answers) < len(commands):
            self._fill_window(commands, waiting, in_flight, per_line if self.is_clean else 1)
            expected = self.seconds_for(max(each.size for each in in_flight.values()))
            found = self._pipe.take_until(_ANSWER.pattern, 0.05)
            now = time.monotonic()
            if found and (tag := found[1][:-1]) in in_flight:
                if len(commands) > 1 and in_flight[tag].commands:  # one alone may be a long script
                    self._pace = max(min(now - answered, _SLOWEST_PACE), 0.9 * self._pace)
                heard = answered = now
                silences, self._unharmed = 0, self._unharmed + 1
                earlier = list(itertools.takewhile(tag.__ne__, in_flight))
                lost = [index for each in earlier for index in in_flight.pop(each).commands]
                _, opened, answer = found[0].rpartition(tag + b"(")
                for index in in_flight.pop(tag).commands:
                    if opened and is_sound(index, answer):
                        answers[index], progressed = answer, now
                    else:
                        lost.append(index)
                if lost:
                    waiting.extendleft(lost)
                    self._unharmed = 0
            elif now - progressed > timeout + expected:
                name = self._pipe.name
                raise LinkError(f"no answer from {name} in {timeout:.0f} s: check the link")
            elif now - heard > min(expected * 1.5**silences, expected + STALL_SECONDS / 3):
                in_flight[self.send(b":", fresh_line=True)] = _Request([], 0)
                heard, silences = now, min(silences + 1, 20)
        return [answers[index] for index in range(len(commands))]

    def _fill_window(
        self,
        commands: Sequence[bytes],
        waiting: deque[int],
        in_flight: dict[bytes, _Request],
        per_line: int,
    ) -> None:
        while waiting:
            indices = list(itertools.islice(waiting, per_line))
            line = b";".join(commands[index] for index in indices)
            sizes = [each.size for each in in_flight.values() if each.commands]
            if len(sizes) >= _MOST_IN_FLIGHT or (sizes and sum(sizes) + len(line) > _WINDOW_BYTES):
                return
            in_flight[self.send(line)] = _Request([waiting.popleft() for _ in indices], len(line))
