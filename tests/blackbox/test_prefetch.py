"""What the daemon asks the store for, and when, to make cold reads fast."""
import random
import struct

import pytest
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

from support import BLOCK, GIB, INSTRUMENTED, KIB, MIB, Synthetic, data_key, settled, wait_until

WINDOW = 32 * MIB


def blocks(start, length):
    return set(range(start // BLOCK, (start + length - 1) // BLOCK + 1))


class File:
    """An object in the store, read through the daemon with every answer checked."""

    def __init__(self, store, client, data):
        self.store, self.client, self.key = store, client, data_key()
        self.data = store.put(self.key, data)
        self.wanted = set()

    def read(self, start, length, client=None):
        response = (client or self.client).get(self.key, f"{start}-{start + length - 1}")
        assert response.status == 206 and response.body == self.data[start:start + length]
        self.wanted |= blocks(start, length)
        return response

    def ranges(self):
        """Each start and length that the store was asked for. A hedge repeats one."""
        found = set()
        for request in self.store.requests("GET", self.key):
            first, last = request.range.removeprefix("bytes=").split("-")
            end = min(int(last) + 1, len(self.data)) if first and last else len(self.data)
            start = int(first) if first else max(0, end - int(last))
            found.add((start, end - start))
        return found

    def asked(self):
        return set().union(*(blocks(*each) for each in self.ranges()))

    def await_prefetch(self, start, length):
        wait_until(lambda: blocks(start, length) <= self.asked(), what=f"a prefetch of {start}")

    def wasted(self):
        settled(lambda: len(self.store.log))
        return len(self.asked() - self.wanted) * BLOCK


@pytest.fixture
def make_file(store, client):
    return lambda data: File(store, client, data)


def parquet_tail(footer):
    return footer + struct.pack("<I", len(footer)) + b"PAR1"


def orc_tail(footer):
    length = bytes(len(footer) >> shift & 0x7f | (0x80 if shift < 21 else 0)
                   for shift in (0, 7, 14, 21))
    postscript = b"\x08" + length + b"\x82\xf4\x03\x03ORC"
    return footer + postscript + bytes([len(postscript)])


def write_struct(out, fields):
    """Values are integers, structs as dicts, and lists of structs."""
    out.writeStructBegin("")
    for number, value in fields.items():
        out.writeFieldBegin("", {int: TType.I64, dict: TType.STRUCT, list: TType.LIST}[type(value)],
                            number)
        if isinstance(value, int):
            out.writeI64(value)
        elif isinstance(value, dict):
            write_struct(out, value)
        else:
            out.writeListBegin(TType.STRUCT, len(value))
            for item in value:
                write_struct(out, item)
            out.writeListEnd()
        out.writeFieldEnd()
    out.writeFieldStop()
    out.writeStructEnd()


def table(groups=24, sizes=(200_000, 150_000, 300_000, 70_000, 250_000)):
    """A Parquet file with made-up pages, and the start and length of each group's chunks."""
    chunks = [[(4 + group * sum(sizes) + sum(sizes[:column]), size)
               for column, size in enumerate(sizes)] for group in range(groups)]
    footer = TMemoryBuffer()
    write_struct(TCompactProtocol(footer), {3: groups, 4: [
        {1: [{2: start, 3: {7: size, 9: start}} for start, size in group], 3: 1}
        for group in chunks]})
    return Synthetic(4 + groups * sum(sizes))[:] + parquet_tail(footer.getvalue()), chunks


def test_a_large_read_streams_its_first_part_while_the_rest_run_in_parallel(make_file, store):
    file = make_file(Synthetic(24 * MIB))
    later = store.inject(when=lambda request: not request.range.startswith("bytes=0-"),
                         hold="answer")
    file.client.start("GET", file.key)
    assert file.client.read_head().status == 200
    assert file.client.stream.read(BLOCK) == file.data[:BLOCK]
    wait_until(lambda: len(file.ranges()) >= 6, what="parallel parts")
    later.release()
    assert file.client.stream.read(24 * MIB - BLOCK) == file.data[BLOCK:]
    assert sum(length for _, length in file.ranges()) == 24 * MIB


@pytest.mark.parametrize("wanted", [None, "0-9", "100000-"])
def test_a_small_read_costs_one_request_and_no_head(make_file, store, wanted):
    file = make_file(Synthetic(300 * KIB))
    assert file.client.get(file.key, wanted).status in (200, 206)
    assert [request.method for request in store.log] == ["GET"]


def test_the_tail_of_a_small_file_brings_the_rest(make_file):
    file = make_file(Synthetic(700 * KIB))
    file.read(700 * KIB - 8, 8)
    file.await_prefetch(0, 700 * KIB)


def test_read_ahead_follows_a_reader_across_connections_and_grows(make_file, daemon):
    file, piece = make_file(Synthetic(GIB)), 256 * KIB
    for number in range(40):
        if number >= 2:
            file.await_prefetch(MIB + number * piece, piece * number)
        with daemon.client() as fresh:
            file.read(MIB + number * piece, piece, fresh)
    assert file.wasted() <= WINDOW
    assert len(file.ranges()) <= 40


def test_read_ahead_collapses_when_runs_are_short(make_file):
    file = make_file(Synthetic(GIB))
    for start in range(16 * MIB, GIB, 32 * MIB):
        file.read(start, BLOCK)
        file.read(start + BLOCK, BLOCK)
    assert file.wasted() <= 8 * BLOCK


def test_random_reads_fetch_only_their_blocks(make_file):
    file = make_file(Synthetic(GIB))
    for start in random.Random(1).sample(range(GIB - MIB), 40):
        file.read(start, BLOCK)
    assert file.wasted() == 0
    assert len(file.ranges()) == 40


def test_readers_of_one_file_fetch_it_once(make_file, daemon):
    file, readers = make_file(Synthetic(16 * MIB)), [daemon.client() for _ in range(4)]
    for start in range(0, 16 * MIB, 2 * MIB):
        for reader in readers:
            reader.start("GET", file.key, range=f"{start}-{start + 2 * MIB - 1}")
        for reader in readers:
            assert reader.read().body == file.data[start:start + 2 * MIB]
    assert sum(length for _, length in file.ranges()) == 16 * MIB


@pytest.mark.parametrize("size", [4 * MIB, 4 * MIB + 1, 4 * MIB + 9, 4 * MIB + 20_000])
def test_a_small_footer_comes_with_its_last_bytes(make_file, size):
    file = make_file(bytes(size - 20 * KIB - 8) + parquet_tail(Synthetic(20 * KIB)[:]))
    file.read(size - 8, 8)
    file.read(size - 8 - 20 * KIB, 20 * KIB)
    assert len(file.ranges()) == 1


@pytest.mark.parametrize("tail", [parquet_tail, orc_tail])
@pytest.mark.parametrize("wanted", ["-8", "{}-"])
def test_a_footer_of_megabytes_follows_a_read_of_the_tail(make_file, tail, wanted):
    file = make_file(bytes(3 * MIB) + tail(Synthetic(5 * MIB)[:]))
    assert file.client.get(file.key, wanted.format(len(file.data) - 8)).body == file.data[-8:]
    file.await_prefetch(3 * MIB, 5 * MIB)
    file.read(3 * MIB, len(file.data) - 3 * MIB)
    assert file.wasted() == 0


@pytest.mark.parametrize("footer_is_cached", [False, True])
def test_the_columns_taken_are_fetched_from_later_row_groups(make_file, daemon, footer_is_cached):
    data, chunks = table()
    file = make_file(data)
    file.read(len(data) - BLOCK, BLOCK)
    if footer_is_cached:
        file.client = daemon.restart().client()
        file.read(len(data) - BLOCK, BLOCK)
    threads = [daemon.client(), daemon.client()]
    for number, group in enumerate(chunks):
        for chunk in group[1], group[3]:
            if number >= 3:
                file.await_prefetch(*chunk)
            file.read(*chunk, threads[number % 2])
    assert file.wasted() <= 2 * BLOCK


def test_the_columns_taken_are_fetched_from_later_files(make_file):
    data, [chunks] = table(groups=1, sizes=(400_000,) * 8)
    for number in range(4):
        file = make_file(data)
        file.read(len(data) - BLOCK, BLOCK)
        assert file.wasted() == 0
        file.read(*chunks[1])
        for chunk in chunks[3], chunks[6]:
            if number >= 2:
                file.await_prefetch(*chunk)
            file.read(*chunk)
        assert file.wasted() == 0


def test_column_prefetch_backs_off_when_row_groups_are_skipped(make_file):
    data, chunks = table(groups=40)
    file = make_file(data)
    file.read(len(data) - BLOCK, BLOCK)
    for number in (2, 6, 7, 11, 12, 13, 20, 22, 23, 30, 31, 37):
        file.read(*chunks[number][1])
    assert file.wasted() <= 2 * BLOCK


def test_an_unreadable_footer_only_turns_column_prefetch_off(make_file):
    data, chunks = table()
    file = make_file(data[:-200] + b"\xff" * 192 + data[-8:])
    file.read(len(data) - BLOCK, BLOCK)
    for group in chunks[:6]:
        file.read(*group[1])
    assert file.wasted() <= 2 * BLOCK


def test_a_read_does_not_wait_for_prefetch(make_file, store):
    file, other = make_file(Synthetic(GIB)), make_file(Synthetic(3 * MIB))
    store.inject(key=file.key, hold="answer",
                 when=lambda request: int(request.range[6:].partition("-")[0]) >= 9 * MIB)
    file.read(MIB, 4 * MIB)
    file.read(5 * MIB, 4 * MIB)
    file.await_prefetch(9 * MIB, 8 * MIB)
    other.read(0, 3 * MIB)


def test_a_slow_read_is_hedged(make_file, store):
    for _ in range(60):
        make_file(b"quick").read(0, 5)
    file = make_file(b"slow")
    store.inject(key=file.key, hold="answer", times=1)
    file.read(0, 4)
    assert len(store.requests("GET", file.key)) == 2


def test_hedges_add_at_most_a_twentieth(make_file, store, daemon):
    for _ in range(100):
        make_file(b"quick").read(0, 5)
    stall = store.inject(hold="answer")
    readers = [daemon.client() for _ in range(60)]
    for reader in readers:
        reader.start("GET", make_file(b"slow").key)
    wait_until(lambda: stall.hits > 60, what="a hedge")
    settled(lambda: stall.hits)
    stall.release()
    assert {reader.read().body for reader in readers} == {b"slow"}
    assert len(store.log) <= 160 * 1.05


@pytest.mark.parametrize("status", [503, 429])
def test_prefetch_stops_while_the_store_throttles_and_then_resumes(make_file, store, status):
    file = make_file(Synthetic(GIB))
    for start in range(MIB, MIB + 4 * BLOCK, BLOCK):
        store.inject(status=status, times=1)
        file.client.get(make_file(b"refused").key)
        file.read(start, BLOCK)
    assert file.wasted() == 0

    starts = iter(range(MIB + 4 * BLOCK, GIB, BLOCK))
    wait_until(lambda: file.read(next(starts), BLOCK) and file.asked() > file.wanted)


def test_three_hundred_stalled_readers_share_one_budget(make_daemon, store):
    daemon = make_daemon({"cache": {"memory": "32MiB"}})
    before = daemon.memory("RssAnon")
    guesses = store.inject(when=lambda request: not request.range.startswith(
        ("bytes=0-", f"bytes={BLOCK}-")), hold="answer")
    for _ in range(300):
        file = File(store, daemon.client(), Synthetic(GIB))
        file.read(0, BLOCK)
        file.read(BLOCK, BLOCK)
    assert 0 < settled(lambda: guesses.hits) < 150
    assert INSTRUMENTED or daemon.memory("RssAnon") - before < 48 * MIB
