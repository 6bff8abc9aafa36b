"""Talking to a shell on a terminal, whose line may lose, change and add bytes.

Scripts and their output stay in the shell's variables, so no writable folder is needed.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from secrets import token_hex
from typing import NamedTuple

from perfcast.errors import LinkError, MachineError
from perfcast.machines.links.checked_lines import (
    EXIT_LINE,
    CheckedLines,
    bootstrap_line,
    md5,
)
from perfcast.machines.links.console_login import INTERRUPT, ConsoleLogin
from perfcast.machines.links.link import STALL_SECONDS, Pipe, plain_text
from perfcast.machines.links.login import Login
from perfcast.machines.links.printf import printf_format

_PIECE = 400  # with one byte in 2,000 damaged, three pieces in four arrive
_ATTEMPTS = 12
_COPIES = 4  # of a marker that cannot be asked for again

_FUNCTIONS = [
    # Print the first $1 pieces.
    rb'_join(){ _n=0;while [ $_n -lt $1 ];do eval "printf \"\$_p$_n\""||exit;_n=$((_n+1));done;}',
    # Print a checksum, the output's length, and the first $2 bytes of $1.
    rb'_say(){ printf "%s %.$2s" ${#_o} "$1"|md5sum;printf "%s %.$2s" ${#_o} "$1";};'
    rb'_from(){ _say "$(printf %s "$_o"|tail -c +$1;echo .)" $2;}',
    # Run $2 and keep its output, unless request $1 has been run already.
    rb'_once(){ [ "$_d" = $1 ]||_o=$(exec 2>&1 </dev/null;(_c=$2;set --;eval "$_c");echo " $?");'
    rb'_d=$1;_say "$_o" $3;}',
]
_SAID = re.compile(rb"([0-9a-f]{32})  -\n((\d+) (.*))", re.DOTALL)
_MISSING = re.compile(r"\b(stty|md5sum|grep): (command |inaccessible or )?not found")


class ConsoleShell:
    block_size = 2**15

    def __init__(self, pipe: Pipe, user: str | None, login: Login) -> None:
        self._pipe, self._lines = pipe, CheckedLines(pipe)
        self._ended, self._restored = token_hex(6).encode(), token_hex(6).encode()
        self._has_started = False
        console = ConsoleLogin(pipe, user, login)
        self._start_loop(console)
        try:
            self._lines.tell([*_FUNCTIONS, self._farewell(console.has_logged_in)])
            self._check_user(None if console.has_logged_in else user)
        except BaseException:
            self.close()
            raise

    def run(self, script: str, timeout: float) -> tuple[int, bytes]:
        data = script.encode(errors="surrogateescape")
        return self._run_on(data, b'eval "$(_join %d)"', timeout, lambda count: None)

    def append(self, path: str, data: bytes, sent: Callable[[int], None]) -> tuple[int, bytes]:
        self._lines.tell([b"_f=$(printf '%s')" % printf_format(path.encode())])
        return self._run_on(data, b'_join %d >>"$_f"', STALL_SECONDS, sent)

    def output_of(self, command: str) -> bytes:
        """A variable holds no zero byte, so the output comes as text."""
        if self._has_base64:
            return base64.b64decode(self.run(f"{command} | base64", STALL_SECONDS)[1])
        as_hex = f"{command} | od -An -v -tx1 | tr -d ' '"
        return bytes.fromhex(self.run(as_hex, STALL_SECONDS)[1].decode())

    def start(self, command: str) -> None:
        script = f"printf {self._restored.decode()}%s. 3 2 1 0; {command}"
        self._lines.tell(pieces := _pieces(script.encode()))
        line = b'stty raw;(eval "$(_join %d)");exit' % len(pieces)
        for _ in range(_ATTEMPTS):
            self._lines.send(line, fresh_line=True)
            if found := self._pipe.take_until(self._restored + rb"\d\.", self._round_trip + 2):
                if not found[1].endswith(b"0."):
                    self._pipe.take_until(self._restored + rb"0\.", 0.2)
                self._has_started = True
                self._pipe.end_at(self._ended)
                return
        raise LinkError(f"no answer from {self._pipe.name}: check the link")

    def close(self) -> None:
        """Give the console back as we found it."""
        farewell = b"%s|%s!" % (self._ended, self._restored)
        with suppress(LinkError):
            for _ in range(3):
                if self._pipe.has_ended:
                    break
                self._pipe.write(INTERRUPT if self._has_started else b"\x03" + EXIT_LINE)
                if self._pipe.take_until(farewell, self._round_trip + 0.5):
                    break
            else:
                return
            self._pipe.take_until(self._restored + b"!", self._round_trip + 0.5)

    @property
    def _round_trip(self) -> float:
        return self._lines.seconds_for(1000)

    @cached_property
    def _has_base64(self) -> bool:
        return self.run("echo | base64", STALL_SECONDS) == (0, b"Cg==\n")

    def _start_loop(self, console: ConsoleLogin) -> None:
        for attempt in range(_ATTEMPTS):
            console.reach_shell()
            ready = token_hex(4)
            self._pipe.unread.clear()
            self._pipe.write(bootstrap_line(ready))
            if self._pipe.take_until(ready.encode(), self._round_trip + 0.5 * (1 + attempt)):
                return
            if missing := _MISSING.search(plain_text(self._pipe.unread)):
                raise MachineError(
                    f"a console needs {missing[1]}, which {self._pipe.name} lacks: "
                    "add it to the board's busybox, or use SSH"
                )
        raise LinkError(f"{self._pipe.name} damages too many bytes: try a lower baud rate")

    def _farewell(self, log_out: bool) -> bytes:
        """On the way out, swallow what is still on the line, so that no shell reads it."""
        return (
            b"""trap 'trap "" 2;printf %s;stty -isig min 0 time 2;cat >/dev/null;"""
            b"""stty $_t;printf "\\r\\033[K%s!\\r\\033[K";%s' 0"""
        ) % (self._ended * _COPIES, self._restored, b"kill -HUP $PPID" if log_out else b"")

    def _check_user(self, wanted: str | None) -> None:
        status, output = self.run("id -un", STALL_SECONDS) if wanted else (1, b"")
        if not status and (user := output.decode(errors="replace").strip()) != wanted:
            raise MachineError(
                f"{user} is logged in on {self._pipe.name}, not {wanted}: "
                f"log out there, or put {user} in the address"
            )

    def _run_on(
        self, data: bytes, command: bytes, timeout: float, sent: Callable[[int], None]
    ) -> tuple[int, bytes]:
        """Run a command, given the number of pieces in which `data` is stored."""
        *pieces, last = _pieces(data)
        self._lines.tell(pieces, lambda count: sent(count * _PIECE))
        request = token_hex(4).encode(), command % (len(pieces) + 1), _PIECE
        line = last + b";_once %s '%s' %d" % request
        (said,) = self._lines.ask([line], lambda _, said: bool(_checked(said, 0, _PIECE)), timeout)
        first = _checked(said, 0, _PIECE)
        assert first
        output, _, status = (first.text + self._rest_of_output(first.length)).rpartition(b" ")
        if not status.isdigit():
            raise LinkError(f"noise on {self._pipe.name} interrupted a command: run again")
        return int(status), output

    def _rest_of_output(self, length: int) -> bytes:
        """At one go if the line allows, and otherwise piece by piece."""
        if length > 2 * _PIECE and self._lines.is_clean:
            timeout = STALL_SECONDS + self._lines.seconds_for(length)
            (said,) = self._lines.ask([b'_say "$_o" %d' % length], lambda *_: True, timeout)
            if whole := _checked(said, 0, length):
                return whole.text[_PIECE:]
        starts, texts = range(_PIECE, length, _PIECE), {}

        def keep(index: int, said: bytes) -> bool:
            if piece := _checked(said, starts[index], _PIECE):
                texts[index] = piece.text
            return bool(piece)

        self._lines.ask([b"_from %d %d" % (at + 1, _PIECE) for at in starts], keep, STALL_SECONDS)
        return b"".join(texts[index] for index in range(len(starts)))


class _Said(NamedTuple):
    length: int  # of the whole output
    text: bytes


def _pieces(data: bytes) -> list[bytes]:
    """Commands that store the data."""
    starts = range(0, len(data) or 1, _PIECE)
    return [b"_p%d='%s'" % (at // _PIECE, printf_format(data[at : at + _PIECE])) for at in starts]


def _checked(said: bytes, start: int, size: int) -> _Said | None:
    """What `_say` printed, unless it is damaged or short."""
    parts = _SAID.fullmatch(said)
    if not parts or md5(parts[2]) != parts[1]:
        return None
    length = int(parts[3])
    size = min(size, length - start)
    return _Said(length, parts[4][:size]) if len(parts[4]) >= size else None
