"""Hits at scale and under load.

Reads of 4 KiB, pinned as for hits. With 100,000 objects, each is 4 KiB and all are read in random
order. The first three rows take turns, and a result is the median of nine rounds' ratios.

Under cold fills nothing is pinned: four connections download new objects of 128 MiB from the
distant store, while a hit falls due every millisecond, on one of 16 connections, and is timed from
then. The floor is timed likewise during lakecached's rounds, to show what the busy machine alone
adds. Disk hits are the first reads of random 64 KiB blocks after a restart with the page cache
dropped, one at a time, beside `pread` on the same disk.
"""
import os
import random
import time
from pathlib import Path
from statistics import median
from typing import Iterator

from support.names import BLOCK, KIB, MIB

from .. import (OURS, PEERS, Plan, Rig, Row, Server, Step, Target, at_least, at_most, hot, load,
                read, start_load)
from ..cold import TOUCHED, touch_free_memory

SMALL = 4 * KIB
WARM_UP_SECONDS = 1.5
CROWD_ROUNDS = 9


def fill_many(rig: Rig, servers: list[Server]) -> Plan:
    keys = [rig.put(SMALL) for _ in range(100_000)]
    fill = Plan(read(key, 0, SMALL) for key in keys)
    for server in servers:
        load(server, fill, 16)
    os.sync()
    return Plan(read(key, 0, SMALL) for key in sorted(keys))


def crowds(rig: Rig) -> Iterator[Row]:
    with_few, with_many = ([rig.server(name, hot.SERVER_CORE) for name in (*PEERS, OURS)]
                           for _ in range(2))
    many = fill_many(rig, with_many)
    few = Plan(hot.random_steps(hot.fill(rig, with_few), SMALL))
    cases: dict[str, tuple[list[Server], Plan, int, float | str]] = {
        "16 objects, 16 connections": (with_few, few, 16, 0.3),
        "100,000 objects": (with_many, many, 16, "once"),
        "1,000 connections": (with_few, few, 1000, 1)}
    for servers, plan, connections, _ in cases.values():
        for server in servers:
            load(server, plan, connections, WARM_UP_SECONDS, hot.CLIENT_CORE)

    rows = {name: Row(name, hot.UNIT, {server.name: [] for server in with_few}) for name in cases}
    for _ in range(1 if rig.brief else CROWD_ROUNDS):
        for turn in range(len(with_few)):
            for name, (servers, plan, connections, mode) in cases.items():
                rate = hot.hit_rate(rig, servers[turn], plan, connections, mode)
                rows[name].samples[servers[turn].name].append(rate)
    usual, *others = rows.values()
    yield usual
    for row in others:
        share = median(a / b for a, b in zip(row.samples[OURS], usual.samples[OURS]))
        yield row.expect(at_least(80, 100 * share, "% of the first row"))


def under_fills(rig: Rig) -> Iterator[Row]:
    servers = [rig.server(name) for name in (*PEERS, OURS)]
    keys = hot.fill(rig, servers)
    hits = Plan(hot.random_steps(keys, SMALL))
    floor = hot.start_floor(rig, hot.FLOOR, SMALL)

    def row(name: str, contenders: list[Server], touched: bool) -> Row:
        beside_ours = []

        def p99(server: Server) -> float:
            rig.origin.unthrottled()
            load(server, Plan(Step("GET", key) for key in keys))  # fills evict Varnish's objects
            rig.origin.distant()
            downloads = Plan(Step("GET", rig.put(128 * MIB), length=128 * MIB) for _ in range(64))
            if touched:
                touch_free_memory(3072 * MIB)
            waits = [start_load(server, downloads, 4, 1),
                     *(start_load(each, hits, 16, 1, interval=1000) for each in (server, floor))]
            _, timed, control = (wait() for wait in waits)
            if server.name == OURS:
                beside_ours.append(control.p99_ms)
            return timed.p99_ms
        result = Row(name, "ms", rig.interleave(contenders, p99, 7) | {floor.name: beside_ours})
        return result.expect(at_most(5, result[OURS], " ms"))
    yield row("p99 under cold fills", servers, False)
    yield row("p99 under cold fills" + TOUCHED, servers[-1:], True)


def drop_pages(path: Path) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def from_disk(rig: Rig) -> Row:
    size = 256 * MIB
    daemon, key, plain = rig.daemon(), rig.put(size), rig.file(size)
    load(Server(OURS, daemon.port, daemon.pid), Plan([Step("GET", key, length=size)] * 2))
    starts = random.Random(2).sample(range(0, size, 4 * BLOCK), 500)

    def pread() -> Iterator[float]:
        drop_pages(plain)
        with open(plain, "rb") as file:
            for start in starts:
                began = time.perf_counter()
                os.pread(file.fileno(), BLOCK, start)
                yield 1000 * (time.perf_counter() - began)

    def latency(name: str) -> float:
        if name != OURS:
            return median(pread())
        daemon.stop()
        for path in filter(Path.is_file, daemon.cache_dir.rglob("*")):
            drop_pages(path)
        daemon.start()
        before = rig.origin.totals()["bytes"]
        outcome = load(Server(OURS, daemon.port, daemon.pid),
                       Plan(read(key, start, BLOCK) for start in starts))
        assert rig.origin.totals()["bytes"] - before < outcome.bytes / 10, "these were not hits"
        return outcome.p50_ms
    row = Row("Disk hits, median", "ms", rig.interleave(["pread", OURS], latency))
    return row.expect(Target(" ms more than pread", row[OURS] - row["pread"]))


def run(rig: Rig) -> Iterator[Row]:
    with Rig(rig.directory, rig.brief) as own:
        yield from crowds(own)
    with Rig(rig.directory, rig.brief) as own:
        yield from under_fills(own)
    yield from_disk(rig)
