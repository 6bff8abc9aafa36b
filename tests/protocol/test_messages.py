import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcast_protocol.frames import ProtocolError
from perfcast_protocol.messages import (
    MAX_MESSAGE,
    Failure,
    Put,
    Queue,
    Recipe,
    Result,
    Unpacker,
    pack,
)

any_message = st.one_of(
    st.builds(Put, st.text(), st.booleans(), st.binary()),
    st.builds(Result, st.text(), st.dictionaries(st.text(), st.integers() | st.none())),
    st.builds(Failure, st.text()),
)


def framed(body):
    return len(body).to_bytes(4, "big") + body


@given(st.lists(any_message, max_size=4), st.sampled_from([0, 9]))
def test_messages_arrive_byte_by_byte(sent, compression):
    unpacker, wire = Unpacker(), b"".join(pack(each, compression) for each in sent)
    received = [each for byte in wire for each in unpacker.feed(bytes([byte]))]
    assert received == sent
    assert list(map(type, received)) == list(map(type, sent))


def test_recipes_keep_their_type():
    recipe = Recipe(["echo", "a b; c"], [{"events": []}], {}, {"A": "é"}, timeout=2.5)
    (queue,) = Unpacker().feed(pack(Queue([recipe], [("key", 0, 1)]), 1))
    assert (queue.recipes[0].argv, queue.recipes[0].env) == (recipe.argv, recipe.env)
    assert queue.recipes[0].timeout == 2.5


def test_an_oversized_message_is_refused_by_its_length_alone():
    with pytest.raises(ProtocolError, match="past the limit"):
        Unpacker().feed((MAX_MESSAGE + 1).to_bytes(4, "big"))


def test_a_message_that_inflates_past_the_limit_is_refused():
    with pytest.raises(ProtocolError, match="more than the limit"):
        Unpacker().feed(framed(zlib.compress(bytes(2 * MAX_MESSAGE), 1)))


def test_an_oversized_message_is_not_sent():
    with pytest.raises(ProtocolError, match="past the limit"):
        pack(Put("digest", True, bytes(MAX_MESSAGE)), 1)


@pytest.mark.parametrize(
    "line", [b"", b"[]", b"7", b'["Nonsense"]', b'["Leave"]', b'["Queue",[7],[]]', b"[[]]", b"\xff"]
)
def test_a_malformed_message_is_a_protocol_error(line):
    with pytest.raises(ProtocolError, match="malformed"):
        Unpacker().feed(framed(zlib.compress(line)))
