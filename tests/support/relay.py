"""A bad cable: a TCP relay on loopback that is slow, loses bytes and can be cut."""

import os
import random
import select
import socket
import threading
import time
from contextlib import ExitStack, suppress

_SLICE_SECONDS = 0.005


class _Direction:
    def __init__(self, relay, seed):
        self.relay, self.random = relay, random.Random(seed)
        self.queue, self.due, self.carried = bytearray(), 0.0, 0
        self.until_fault = self._gap()

    def _gap(self):
        return int(self.random.expovariate(self.relay.error_rate or 1e-15))

    def add(self, data):
        if not self.queue:
            self.due = max(self.due, time.monotonic())
        self.queue += data

    def take(self):
        """What the line has had time to carry, damaged."""
        count = len(self.queue)
        if rate := self.relay.bytes_per_second:
            count = min(count, int((time.monotonic() - self.due) * rate))
            self.due += count / rate
        data = self.queue[:count]
        del self.queue[:count]
        self.carried += count
        while self.until_fault < len(data):
            if self.random.random() < 0.5:
                del data[self.until_fault]
            else:
                data[self.until_fault] ^= self.random.randrange(1, 256)
            self.relay.faults += 1
            self.until_fault += 1 + self._gap()
        self.until_fault -= len(data)
        return bytes(data)


class Relay:
    """Carries one connection at a time from `.port` to `target`.

    `target` is a TCP port on loopback, or an open terminal. `error_rate` is the share of bytes that
    are dropped or changed, each way. A kernel message comes about every `kernel_seconds`.
    """

    def __init__(self, target, baud=None, error_rate=0.0, kernel_seconds=None, seed=0):
        self.bytes_per_second = baud and baud / 10
        self.error_rate, self.faults = error_rate, 0
        self.up, self.down = _Direction(self, f"{seed} up"), _Direction(self, f"{seed} down")
        self._target, self._kernel_seconds = target, kernel_seconds
        self._random = random.Random(seed)
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self._cut, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self.cut()
        self._thread.join()
        self._server.close()

    def serial_address(self, user=None):
        return f"serial://{f'{user}@' if user else ''}socket://127.0.0.1:{self.port}"

    def cut(self):
        """Drop the connection, and what is on its way. The next one is carried again."""
        self._cut.set()

    def _serve(self):
        while not self._closed.is_set():
            if select.select([self._server], [], [], 0.05)[0]:
                self._cut.clear()
                with suppress(OSError, EOFError), ExitStack() as stack:
                    near, far = stack.enter_context(self._server.accept()[0]), self._target
                    near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    if isinstance(far, int):
                        far = stack.enter_context(socket.create_connection(("127.0.0.1", far)))
                        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._carry(near.fileno(), far.fileno())
                self.up.queue.clear()
                self.down.queue.clear()

    def _carry(self, near, far):
        sources, unwritten = {near: self.up, far: self.down}, {near: b"", far: b""}
        os.set_blocking(near, False)
        os.set_blocking(far, False)
        next_message = self._next_message()
        while not self._cut.is_set() and not self._closed.is_set():
            is_busy = self.up.queue or self.down.queue or any(unwritten.values())
            if len(sources) < 2 and not is_busy:
                return
            for end in select.select(sources, [], [], _SLICE_SECONDS if is_busy else 0.05)[0]:
                if data := os.read(end, 2**16):
                    sources[end].add(data)
                else:
                    del sources[end]
            unwritten[far] += self.up.take()
            unwritten[near] += self.down.take()
            if time.monotonic() > next_message:
                next_message, at = self._next_message(), self._random.randint(0, 40)
                message = b"[%12.6f] usb 1-1: device descriptor read/64, error -71\r\n"
                self.down.add(b"")
                self.down.queue[at:at] = message % (time.monotonic() % 10_000)
            for end, data in unwritten.items():
                with suppress(BlockingIOError):
                    unwritten[end] = data and data[os.write(end, data) :]

    def _next_message(self):
        return time.monotonic() + self._random.uniform(0.5, 1.5) * (self._kernel_seconds or 1e9)
