"""A link over SSH: one channel to `sh`, with no terminal and no SFTP."""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import paramiko

from perfcast.errors import InputError, LinkError, MachineError
from perfcast.machines.address import SshAddress
from perfcast.machines.links.known_hosts import KnownHosts
from perfcast.machines.links.link import STALL_SECONDS, last_words
from perfcast.machines.links.login import Login
from perfcast.machines.links.process import start_process
from perfcast.machines.links.ssh_auth import Authentication, OutOfAttempts
from perfcast.machines.links.ssh_config import SshSettings, settings_for

_CHUNK = 2**18
_MOST_JUMPS = 8
_EXIT_SECONDS = 3.0
_FAILURES = (paramiko.SSHException, OSError, EOFError)

# Otherwise paramiko prints a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


@contextmanager
def open_ssh(address: SshAddress, login: Login) -> Iterator["SshLink"]:
    route = _route(settings_for(address))
    name = route[-1].name
    with ExitStack() as stack:
        transport = None
        for settings in route:
            transport = _log_in(settings, transport, login, stack)
        assert transport
        try:
            channel = transport.open_session(timeout=STALL_SECONDS)
            channel.exec_command("exec sh")
        except _FAILURES as error:
            raise LinkError(f"{name} gave no shell: {error}") from error
        try:
            yield SshLink(channel, name)
        finally:
            # Dropbear mishandles a channel that is dropped before its exit status.
            with suppress(*_FAILURES):
                channel.shutdown_write()
                channel.status_event.wait(_EXIT_SECONDS)
                channel.close()


class SshLink:
    lossy = False
    bytes_per_second: float | None = None

    def __init__(self, channel: paramiko.Channel, name: str) -> None:
        self.name, self._channel = name, channel
        self._complaints = b""
        self._poll = select.poll()
        self._poll.register(channel.fileno(), select.POLLIN)
        channel.settimeout(1.0)

    def read(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while True:
            is_over = self._channel.eof_received or self._channel.closed
            self._drain_stderr()
            if self._channel.recv_ready():
                return self._channel.recv(_CHUNK)
            if is_over:
                raise self._lost()
            if (left := deadline - time.monotonic()) <= 0:
                return b""
            self._poll.poll(left * 1000)

    def write(self, data: bytes) -> None:
        start, progressed = 0, time.monotonic()
        while start < len(data):
            self._drain_stderr()
            try:
                if not (sent := self._channel.send(data[start : start + _CHUNK])):
                    raise self._lost()
                start, progressed = start + sent, time.monotonic()
            except TimeoutError:
                if time.monotonic() - progressed > STALL_SECONDS:
                    raise LinkError(f"{self.name} has stopped reading: check the link") from None
            except _FAILURES as error:
                raise self._lost() from error

    def _drain_stderr(self) -> None:
        """Unread, it would use up the window that it shares with stdout."""
        if self._channel.recv_stderr_ready():
            self._complaints = (self._complaints + self._channel.recv_stderr(_CHUNK))[-2000:]

    def _lost(self) -> LinkError:
        said = last_words(self._complaints)
        return LinkError(f"{self.name} closed the link" + (f": {said}" if said else ""))


def _route(last: SshSettings) -> list[SshSettings]:
    """The jump hosts in order, then the machine. The first jump may have jumps of its own."""
    route = [last]
    while route[0].jumps:
        route = [*map(settings_for, route[0].jumps), *route]
        if len(route) > _MOST_JUMPS:
            raise InputError(f"the ProxyJump of {last.name} goes in a circle: check ~/.ssh/config")
    return route


def _log_in(
    settings: SshSettings, via: paramiko.Transport | None, login: Login, stack: ExitStack
) -> paramiko.Transport:
    transport = _connect(settings, via, login, stack)
    try:
        Authentication(transport, settings, login).complete()
    except OutOfAttempts as refusal:
        keyless = replace(settings, methods=settings.methods - {"publickey"})
        transport = _connect(keyless, via, login, stack)
        try:
            Authentication(transport, keyless, login).complete()
        except MachineError:
            raise refusal from None
    transport.set_keepalive(settings.keep_alive_seconds)
    return transport


def _connect(
    settings: SshSettings, via: paramiko.Transport | None, login: Login, stack: ExitStack
) -> paramiko.Transport:
    known_hosts, name = KnownHosts(settings), settings.name
    carrier, explain = _dial(settings, via, login, stack)
    transport = stack.enter_context(paramiko.Transport(carrier))
    transport.banner_timeout = transport.handshake_timeout = settings.connect_seconds
    options = transport.get_security_options()
    options.key_types = sorted(options.key_types, key=known_hosts.knows, reverse=True)
    try:
        transport.start_client(timeout=settings.connect_seconds + STALL_SECONDS)
        key = transport.get_remote_server_key()
    except paramiko.ssh_exception.IncompatiblePeer as error:
        raise MachineError(
            f"{name} shares no algorithm with paramiko ({str(error).partition('(')[2].strip(')')}),"
            " as an old dropbear with SHA-1 RSA alone does not: use the address "
            f"'exec:ssh -o HostKeyAlgorithms=+ssh-rsa -p {settings.port} "
            f"{settings.user}@{settings.host}'"
        ) from error
    except _FAILURES as error:
        raise LinkError(f"no SSH server answers at {name}: {explain()}") from error
    known_hosts.check(key, login)
    return transport


def _dial(
    settings: SshSettings, via: paramiko.Transport | None, login: Login, stack: ExitStack
) -> tuple[socket.socket | paramiko.Channel, Callable[[], str]]:
    """What carries the connection, and what to tell the user if no server answers on it."""
    place, advice = (settings.host, settings.port), "check the address, and that the machine is up"
    try:
        if via:
            timeout = settings.connect_seconds
            channel = via.open_channel("direct-tcpip", place, ("127.0.0.1", 0), timeout=timeout)
            return channel, lambda: advice
        if settings.proxy_command:
            return _start_proxy(settings.proxy_command, login, stack)
        connection = socket.create_connection(place, settings.connect_seconds)
    except (*_FAILURES, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or getattr(error, "text", error)
        through = " from its jump host" if via else ""
        raise LinkError(f"cannot reach {settings.name}{through} ({reason}): {advice}") from error
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # else paramiko would wait for ever on a full buffer
        connection.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 2000 * int(STALL_SECONDS)
        )
    return stack.enter_context(connection), lambda: advice


def _start_proxy(
    command: str, login: Login, stack: ExitStack
) -> tuple[socket.socket, Callable[[], str]]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = stack.enter_context(start_process(command, login.can_ask, theirs.fileno()))
    complaints: deque[bytes] = deque(maxlen=10)
    reader = threading.Thread(target=complaints.extend, args=[process.stderr], daemon=True)
    reader.start()

    def explain() -> str:
        reader.join(1.0)
        return last_words(b"".join(complaints)) or f"check its ProxyCommand, `{command}`"

    return stack.enter_context(ours), explain
