"""Timing of hits, with the server on one core and the load generator on the other."""
import os
import random
from typing import Iterator

from support.daemon import free_port
from support.names import MIB

from . import Plan, Rig, Server, Step, load, read
from .servers import PROGRAMS, pinned, running

SERVER_CORE, CLIENT_CORE = 0, 1
OBJECTS, OBJECT_BYTES = 16, 16 * MIB
FLOOR, RING = "floor", "floor, io_uring"
UNIT = "requests per CPU second"


def fill(rig: Rig, servers: list[Server]) -> list[str]:
    """New objects, which every server then holds."""
    keys = [rig.put(OBJECT_BYTES) for _ in range(OBJECTS)]
    plan = Plan(Step("GET", key, length=OBJECT_BYTES) for key in keys * 2)
    for server in servers:
        load(server, plan)
    os.sync()  # or writing back would take CPU time from whichever server is timed first
    return keys


def start_floor(rig: Rig, name: str, length: int, core: int | None = None) -> Server:
    port, file = free_port(), rig.file(OBJECTS * OBJECT_BYTES)
    command = [*pinned(core), PROGRAMS / "floor", port, file, length,
               "ring" if name == RING else "plain"]
    pid = rig.enter_context(running(command, port, rig.scratch() / "floor.log"))
    return Server(name, port, pid)


def random_steps(keys: list[str], length: int, count: int = 8192,
                 object_bytes: int = OBJECT_BYTES) -> Iterator[Step]:
    """Aligned reads, or HEADs if `length` is 0."""
    chance = random.Random(length)
    for key in chance.choices(keys, k=count):
        yield (read(key, chance.randrange(0, object_bytes, length), length) if length
               else Step("HEAD", key, length=0))


def hit_rate(rig: Rig, server: Server, plan: Plan, connections: int = 16,
             mode: float | str = 0.5) -> float:
    before = rig.origin.settled_totals()["requests"]
    outcome = load(server, plan, connections, mode, CLIENT_CORE)
    missed = rig.origin.totals()["requests"] - before
    # lakecached polls a table that is being read, with up to three requests a minute.
    assert missed <= 3, f"{server.name} sent the store {missed} requests"
    return outcome.requests / outcome.server_cpu
