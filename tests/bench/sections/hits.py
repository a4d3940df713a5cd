"""Hits.

Sixteen connections read random aligned ranges of 16 cached objects of 16 MiB. The server has one
core and the client the other. Requests carry SigV4 signatures, which only lakecached checks. The
kernel's cost shifts by a quarter from one second to the next here, so there are 41 short rounds,
and a result is the median of their ratios.

The [floor](../tests/bench/floor.c) is what the kernel alone allows: a server that parses nothing
and sends two headers. Its io_uring column shows what batching the system calls would gain.
"""
import ctypes
import errno
from statistics import median
from typing import Iterator

from support.names import KIB, MIB

from .. import OURS, PEERS, Plan, Rig, Row, Target, at_least, hot
from ..figures import number
from ..hot import FLOOR, RING

CASES = [("HEAD", 0, 1.5), ("4 KiB", 4 * KIB, 2), ("64 KiB", 64 * KIB, 1.5), ("1 MiB", MIB, 1.05)]
ROUNDS = 41
IO_URING_SETUP = 425


def has_io_uring() -> bool:
    """Containers often forbid it. Where it is allowed, the call gets as far as its null pointer."""
    ctypes.CDLL(None, use_errno=True).syscall(IO_URING_SETUP, 1, None)
    return ctypes.get_errno() == errno.EFAULT


def run(rig: Rig) -> Iterator[Row]:
    caches = [rig.server(name, hot.SERVER_CORE) for name in (*PEERS, OURS)]
    keys = hot.fill(rig, caches)
    for name, length, target in CASES:
        floors = [FLOOR, RING] if length <= 16 * KIB and has_io_uring() else [FLOOR]
        servers = caches + [hot.start_floor(rig, floor, length, hot.SERVER_CORE)
                            for floor in floors]
        plan = Plan(hot.random_steps(keys, length))
        row = Row(name, hot.UNIT, rig.interleave(
            servers, lambda server: hot.hit_rate(rig, server, plan, mode=0.15), ROUNDS))
        ratios = min((row.ratios(OURS, peer) for peer in PEERS), key=median)
        tenth = len(ratios) // 10
        yield row.expect(
            at_least(target, median(ratios), "x the better peer"),
            Target(f" to {number(ratios[-1 - tenth])} in four rounds of five", ratios[tenth]),
            Target("% of the floor", 100 * row.against(OURS, FLOOR)))
