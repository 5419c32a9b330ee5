import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rows import make_rows

from airfoil_rl.errors import AirfoilError
from airfoil_rl.runtime.mailboxes import COUNTERS_BYTES, Ring, Slot

ROWS = make_rows(np.arange(200), np.arange(200))


def ring_ends(capacity):
    memory = memoryview(bytearray(Ring.size_bytes(ROWS.dtype, capacity)))
    return memory, Ring(memory, ROWS.dtype, "logger"), Ring(memory, ROWS.dtype, "logger")


@given(st.lists(st.integers(0, 8), max_size=20))
def test_a_ring_carries_every_row_in_order_over_many_laps(bursts):
    _, writer, reader = ring_ends(8)
    sent = 0
    for burst in bursts:
        for index in range(sent, sent + burst):
            writer.put(ROWS[index : index + 1])
        np.testing.assert_array_equal(reader.take(), ROWS[sent : sent + burst])
        sent += burst


def test_a_full_ring_stops_the_writer_instead_of_losing_rows():
    _, writer, reader = ring_ends(3)
    for index in range(3):
        writer.put(ROWS[index : index + 1])
    with pytest.raises(AirfoilError, match="logger fell 3 ticks behind"):
        writer.put(ROWS[3:4])
    np.testing.assert_array_equal(reader.take(), ROWS[:3])


def test_a_row_counted_before_its_bytes_arrive_is_not_mistaken_for_the_last_lap():
    memory, writer, reader = ring_ends(1)
    writer.put(ROWS[:1])
    reader.take()
    old = bytes(memory[COUNTERS_BYTES:])
    writer.put(ROWS[1:2])
    new, memory[COUNTERS_BYTES:] = bytes(memory[COUNTERS_BYTES:]), old
    assert len(reader.take()) == 0
    memory[COUNTERS_BYTES:] = new
    np.testing.assert_array_equal(reader.take(), ROWS[1:2])


def test_a_slot_gives_only_the_newest_whole_message_once():
    memory = memoryview(bytearray(1000))
    writer, reader = Slot(memory), Slot(memory)
    assert reader.take() is None
    writer.put("old")
    writer.put("new")
    memory[COUNTERS_BYTES + 5] ^= 1
    assert reader.take() is None
    memory[COUNTERS_BYTES + 5] ^= 1
    assert (reader.take(), reader.take()) == ("new", None)
    with pytest.raises(AirfoilError, match="too large"):
        writer.put(bytes(2000))
