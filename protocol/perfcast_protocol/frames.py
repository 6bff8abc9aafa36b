"""Frames: checksummed packets that can be found again in a damaged stream."""

from __future__ import annotations

import struct
import zlib
from typing import NamedTuple

VERSION = 1
MAX_PAYLOAD = 32_768
DATA, ACK = 0, 1

_HEADER = struct.Struct(">BBII")
_CHECKSUM_SIZE = 4
_MAX_ON_WIRE = 2 * (_HEADER.size + MAX_PAYLOAD + _CHECKSUM_SIZE)
_NOISE_KEPT = 2_000
_FLAG = b"~"
# No line end, Ctrl-C, Ctrl-D or flow control: a frame that reaches a shell cannot run there.
_ESCAPES = [(bytes([byte]), bytes([0x7D, byte ^ 0x20])) for byte in b"}~\n\r\x03\x04\x11\x13"]


class ProtocolError(Exception):
    """The other side sent something undamaged that makes no sense."""


class Frame(NamedTuple):
    kind: int
    number: int
    stamp: int
    payload: bytes


def encode(frame: Frame, token: int) -> bytes:
    """The token seeds the checksum, so that frames left from another connection fail it."""
    body = _HEADER.pack(VERSION, frame.kind, frame.number, frame.stamp) + frame.payload
    body += _checksum(body, token)
    for plain, escaped in _ESCAPES:
        body = body.replace(plain, escaped)
    return _FLAG + body + _FLAG


def _checksum(body: bytes, token: int) -> bytes:
    return zlib.crc32(body, token).to_bytes(_CHECKSUM_SIZE, "big")


class Decoder:
    def __init__(self, token: int) -> None:
        self._token = token
        self._partial = b""
        self._noise = b""

    @property
    def noise(self) -> bytes:
        """The latest bytes that were no frame, such as a crashed program's last words."""
        return (self._noise + self._partial)[-_NOISE_KEPT:]

    def feed(self, data: bytes) -> list[Frame]:
        *whole, partial = (self._partial + data).split(_FLAG)
        # What has outgrown any frame is dropped now, not gathered until its end comes.
        self._partial = partial if len(partial) <= _MAX_ON_WIRE else b""
        frames = []
        for candidate in filter(None, whole):
            frame = self._decode(candidate) if len(candidate) <= _MAX_ON_WIRE else None
            if frame:
                frames.append(frame)
            else:
                self._noise = (self._noise + candidate)[-_NOISE_KEPT:]
        return frames

    def _decode(self, wire: bytes) -> Frame | None:
        for plain, escaped in reversed(_ESCAPES):
            wire = wire.replace(escaped, plain)
        body, checksum = wire[:-_CHECKSUM_SIZE], wire[-_CHECKSUM_SIZE:]
        if len(body) < _HEADER.size or checksum != _checksum(body, self._token):
            return None
        version, kind, number, stamp = _HEADER.unpack_from(body)
        if version != VERSION:
            raise ProtocolError(f"the other side speaks protocol {version}, and this is {VERSION}")
        return Frame(kind, number, stamp, body[_HEADER.size :])
