import random
import tracemalloc
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcast_protocol import frames
from perfcast_protocol.frames import DATA, MAX_PAYLOAD, Decoder, Frame, ProtocolError, encode

TOKEN = 1234
numbers = st.integers(0, 2**32 - 1)
any_frame = st.builds(Frame, st.sampled_from([0, 1]), numbers, numbers, st.binary(max_size=300))


@given(st.lists(any_frame, max_size=5), st.integers(1, 50))
def test_frames_arrive_however_the_bytes_are_cut(sent, size):
    wire, decoder = b"".join(encode(frame, TOKEN) for frame in sent), Decoder(TOKEN)
    pieces = (wire[start : start + size] for start in range(0, len(wire), size))
    assert [frame for piece in pieces for frame in decoder.feed(piece)] == sent


@given(st.lists(st.tuples(st.binary(max_size=60), any_frame), max_size=5))
def test_junk_between_frames_is_skipped(pairs):
    wire = b"".join(junk + encode(frame, TOKEN) for junk, frame in pairs) + b"login: "
    assert Decoder(TOKEN).feed(wire) == [frame for _, frame in pairs]


@given(any_frame)
def test_a_frame_cannot_run_in_a_shell_or_stop_a_terminal(frame):
    assert not set(encode(frame, TOKEN)) & set(b"\n\r\x03\x04\x11\x13")


def test_frames_of_another_connection_are_ignored():
    assert Decoder(TOKEN).feed(encode(Frame(DATA, 0, 1, b"old"), TOKEN + 1)) == []


def test_another_version_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(frames, "VERSION", 9)
        wire = encode(Frame(DATA, 0, 1, b""), TOKEN)
    with pytest.raises(ProtocolError, match="protocol 9"):
        Decoder(TOKEN).feed(wire)


def test_fuzzing_yields_no_frame_that_was_not_sent_and_loses_no_later_one():
    chance, decoder = random.Random(0), Decoder(TOKEN)
    for number in range(20_000):
        frame = Frame(DATA, number, number, chance.randbytes(chance.randrange(80)))
        wire = bytearray(encode(frame, TOKEN))
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(wire) + 1)
            wire[start : start + chance.randrange(4)] = chance.choice(
                [b"", b"~", b"}", b"}}", chance.randbytes(3), b"[ 12.5] usb 1-1: reset\r\n"]
            )
        assert decoder.feed(bytes(wire)) in ([], [frame])
        assert decoder.feed(encode(frame, TOKEN))[-1] == frame


def test_an_oversized_frame_is_dropped_before_it_is_gathered():
    decoder, block = Decoder(TOKEN), b"x" * 4096
    tracemalloc.start()
    decoder.feed(b"~")
    for _ in range(2_000):
        assert decoder.feed(block) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * MAX_PAYLOAD
    assert decoder.feed(encode(Frame(DATA, 0, 1, bytes(3 * MAX_PAYLOAD)), TOKEN)) == []
    largest = Frame(DATA, 0, 1, b"~" * MAX_PAYLOAD)
    assert decoder.feed(encode(largest, TOKEN)) == [largest]


def test_the_wire_format_is_as_documented():
    body = bytes([1, 0, 0, 0, 0, 7, 0, 0, 0, 9]) + b"a~"
    checksum = zlib.crc32(body, TOKEN).to_bytes(4, "big").replace(b"\x03", b"}#")
    assert encode(Frame(DATA, 7, 9, b"a~"), TOKEN) == b"~" + body[:-1] + b"}^" + checksum + b"~"
