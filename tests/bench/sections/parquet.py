"""Cold Parquet scans.

The same store, with DuckDB on two threads or pyarrow as the client. Every scan must give the same
result through each server. Only the first three rows have targets of their own. All files are of
one table, so the [habits](caching.md#misses) learnt in one round serve the next.

| File | Writer | Row groups | Columns | Size |
|---|---|--:|--:|--:|
| orders | pyarrow | 40 | 16 | 112 MB |
| wide | DuckDB | 12 | 120 | 128 MB |
| fine | DuckDB | 150 | 8 | 11 MB |
| coarse | pyarrow | 3 | 10 | 121 MB |
| small | DuckDB | 1 | 6 | 0.3 MB, 30 files |
| single | DuckDB | 1 | 24 | 12 MB, 20 files |
"""
from typing import Iterator, NamedTuple

from support.names import BUCKET, MIB

from .. import DIRECT, OURS, PEERS, Rig, Row, Server
from ..cold import TOUCHED, ColdRow, touch_free_memory
from ..engines import Engines

# Writer, row groups, rows in each, columns.
FILES = {"orders": ("pyarrow", 40, 32_000, 16), "wide": ("duckdb", 12, 20_480, 120),
         "fine": ("duckdb", 150, 2048, 8), "coarse": ("pyarrow", 3, 1_000_000, 10),
         "small": ("duckdb", 1, 10_000, 6), "single": ("duckdb", 1, 120_000, 24)}


class Scan(NamedTuple):
    name: str
    engine: str
    file: str
    columns: list[str] | None
    where: str = ""
    copies: int = 1
    targets: tuple[float, float] | None = None  # times direct, and bytes per byte read
    touched: bool = False


SCANS = [
    Scan("two columns", "DuckDB", "orders", ["c5", "c7"], targets=(4, 1.5)),
    Scan("all columns", "DuckDB", "orders", None, targets=(3, 1.05)),
    Scan("all columns", "DuckDB", "orders", None, targets=(3, 1.05), touched=True),
    Scan("two adjacent columns", "DuckDB", "orders", ["c5", "c6"]),
    Scan("one row", "DuckDB", "orders", None, "WHERE id = 900000"),
    Scan("five columns", "DuckDB", "wide", ["c3", "c20", "c21", "c75", "c110"]),
    Scan("two columns and a third", "DuckDB", "fine", ["c3", "c5"],
         "WHERE id BETWEEN 100000 AND 200000"),
    Scan("three columns", "DuckDB", "coarse", ["c1", "c5", "c8"]),
    Scan("all columns", "DuckDB", "small", None, copies=30),
    Scan("three columns", "DuckDB", "small", ["id", "c2", "c4"], copies=30),
    Scan("four columns", "DuckDB", "single", ["c2", "c8", "c15", "c21"], copies=20),
    Scan("four columns", "pyarrow", "single", ["c2", "c8", "c15", "c21"], copies=20),
    Scan("two columns", "pyarrow", "orders", ["c5", "c7"]),
    Scan("all columns", "pyarrow", "wide", None),
    Scan("two columns", "pyarrow", "fine", ["c1", "c5"]),
]


def run(rig: Rig) -> Iterator[Row]:
    direct, *_, ours = servers = [rig.server(name) for name in (DIRECT, *PEERS, OURS)]
    engines = Engines(rig, servers)
    for name, shape in FILES.items():
        engines.call("write_parquet", rig.directory / name, *shape)
    rig.origin.distant()

    for scan in SCANS:
        results = []

        def query(server: Server) -> float:
            paths = [f"{BUCKET}/{rig.put(rig.directory / scan.file)}" for _ in range(scan.copies)]
            if scan.touched:
                touch_free_memory(256 * MIB)
            seconds, result = engines.call(f"{scan.engine.lower()}_scan", server.url, paths,
                                           scan.columns, scan.where)
            results.append(result)
            assert result == results[0], f"{server.name} changed the result"
            return seconds
        name = f"{scan.engine}, {scan.name} of {scan.file}{TOUCHED if scan.touched else ''}"
        with_peers = scan.targets and not scan.touched
        cold = ColdRow(rig, name, servers if with_peers else [direct, ours], query)
        speed, fetched = scan.targets or (0.9, None)
        yield cold.row.expect(cold.beats_direct(speed), cold.fetches(fetched))
