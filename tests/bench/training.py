"""The traffic from which the compiler learns which paths are common; see conf/tuned.mk.

It stands for engines at large, so keep it unlike the timed workloads.
"""
import random
import uuid
from typing import Any, Iterator

from support.names import KIB, MIB, checked_key, data_key, manifest_key
from support.service import temporary_key

from . import OURS, Plan, Rig, Step, load, read
from .servers import PROGRAMS

TABLES = ["wh/sales.db/orders/dt=2031-05-17", "wh/telemetry.db/page_views/region=eu/hour=09"]
TEMPORARY_KEY = temporary_key(720)
SDK_HEADERS = {"User-Agent": "some-sdk/1.11.4 Linux/6.1 lang/c++ cfg/retry-mode#standard",
               "Accept-Encoding": "identity", "Connection": "Keep-Alive",
               "amz-sdk-request": "attempt=1; max=3"}
# How clients sign, and each way's share of the requests.
CLIENTS: list[tuple[int, dict[str, Any]]] = [
    (8, {"scheme": "aws-v4"}), (3, {"scheme": "aws-v4", "key": TEMPORARY_KEY}),
    (4, {"scheme": "oss-v4"}), (4, {"scheme": "oss-v1"}),
    (1, {"scheme": "aws-v4", "expires": 600}), (1, {"scheme": "oss-v1", "expires": 600}),
]
chance = random.Random(0)


def make_files(rig: Rig) -> dict[str, int]:
    """Small enough to be locked in memory under a user's usual limit."""
    sizes = {}
    for table in TABLES:
        for _ in range(2):
            sizes[data_key(table)] = chance.randrange(MIB, 2 * MIB)
            sizes[manifest_key(table)] = chance.randrange(KIB, 20 * KIB)
        sizes[f"{table}/data/00003-7-{uuid.uuid4()}-00001.parquet"] = 300_000
    return {rig.put(size, key): size for key, size in sizes.items()}


def reads(files: dict[str, int], count: int) -> Iterator[Step]:
    for key, size in chance.choices(list(files.items()), k=count):
        length = min(size, int(2 ** chance.uniform(3, 19)))
        yield chance.choice([
            Step("HEAD", key, length=0),
            Step("GET", key, f"-{length}", 206, length),
            *[read(key, chance.randrange(size - length + 1), length)] * 3])


def other_requests(rig: Rig, count: int) -> Iterator[Step]:
    for table in chance.choices(TABLES, k=count):
        yield Step("GET", rig.put(3 * MIB + 1, data_key(table)))
        yield Step("GET", rig.put(50_000, checked_key(table)))
        yield Step("PUT", data_key(table), upload=200_000)
        yield Step("GET", "", query=f"list-type=2&prefix={table}/manifest/")


def main() -> None:
    with Rig(PROGRAMS, brief=True) as rig:
        keys = [{"id": TEMPORARY_KEY.id, "secret": TEMPORARY_KEY.secret,
                 "token": TEMPORARY_KEY.token}]
        server = rig.server(OURS, config={"cache": {"capacity": "1GiB", "reserve": 0},
                                          "catalogs": {"lake": {"keys": keys}}})
        files = make_files(rig)
        for share, client in CLIENTS:
            client = {"headers": SDK_HEADERS, **client}
            load(server, Plan(other_requests(rig, 2 * share), **client), 4)
            load(server, Plan(reads(files, 400 * share), **client), 12, "each")


main()
