"""The operator's two ways of taking objects out of the cache."""
import json
import os

import pytest

from support import BLOCK, MIB, TABLE, Client, Synthetic, catalog, data_key, wait_until
from support.refreshing import post_event

T = {"catalog": "lake", "database": "db", "table": "t"}


@pytest.fixture
def cache(daemon, store, client):
    """Makes an object and returns its key once all of it is on disk."""
    def useful():
        return daemon.admin("GET", "/api/v1/status").json["cache"]["useful"]

    def make(table=TABLE, size=1000, **attributes):
        before, key = useful(), data_key(table, "bin")
        data = store.put(key, os.urandom(size), **attributes)
        assert client.get(key).body == data
        wait_until(lambda: useful() >= before + size)
        return key
    return make


def fetches_again(client, store, key):
    before = store.served(key)
    assert client.get(key).body == store.get(key)
    return store.served(key) - before >= len(store.get(key))


def verify(daemon, body):
    return daemon.admin("POST", "/api/v1/verify?wait=true", body)


@pytest.mark.parametrize("body, evicted", [
    (T, [True, False, False]),
    ({"prefix": "oss://lake/wh/db.db/t"}, [True, True, False]),
    ({"prefix": "s3://lake/wh/other.db/"}, [False, False, True]),
    ({"prefix": "oss://lak"}, [False, False, False]),
    ({"prefix": "oss://"}, [True, True, True])])
def test_evict_drops_exactly_what_it_names(daemon, store, client, cache, body, evicted):
    keys = [cache(), cache("wh/db.db/t2"), cache("wh/other.db/t")]
    report = daemon.admin("POST", "/api/v1/evict", body)
    assert (report.status, report.json["files"]) == (200, sum(evicted))
    assert report.json["bytes"] == 1000 * sum(evicted)
    assert [fetches_again(client, store, key) for key in keys] == evicted


def test_evict_follows_a_tables_location(daemon, store, client, cache):
    daemon.reload({"catalogs": {"lake": {"tables": {"db.t": {"location": "oss://lake/moved"}}}}})
    key = cache("moved")
    assert "Evicted 1 object," in daemon.command("evict", "lake.db.t").stdout
    assert "nothing of lake.db.typo is in" in daemon.command("evict", "lake.db.typo").stdout
    assert "Nothing of that name" in daemon.command("verify", "lake.db.typo").stdout
    assert fetches_again(client, store, key)


def test_an_object_deleted_elsewhere_stays_gone_once_evicted(daemon, store, client, cache):
    key = cache()
    store.delete(key)
    assert json.loads(daemon.command("evict", "--json", f"oss://lake/{key}").stdout)["files"] == 1
    assert (client.head(key).status, client.get(key).status) == (404, 404)
    daemon.restart()
    assert client.get(key).status == 404


def test_evict_ends_leases_that_hold_no_bytes(daemon, store, client):
    store.put(key := data_key(), b"data")
    assert client.head(key).status == 200
    store.delete(key)
    daemon.admin("POST", "/api/v1/evict", T)
    assert client.head(key).status == 404


@pytest.mark.parametrize("personality", ["oss", "s3"])
def test_verify_reports_and_drops_each_kind_of_difference(daemon, store, client, cache):
    same, replaced, shrunk, deleted = cache(size=5 * MIB), cache(), cache(size=3 * BLOCK), cache()
    different = cache(size=3 * MIB, etag="aaaa")
    store.put(different, store.get(different)[:-1] + bytes([store.get(different)[-1] ^ 1]),
              etag="aaaa")
    store.put(replaced, os.urandom(1000))
    store.put(shrunk, b"")
    store.delete(deleted)

    report = verify(daemon, T)
    assert (report.status, report.json["files"], report.json["dropped"]) == (200, 5, 4)
    assert {entry["object"]: entry["problem"] for entry in report.json["differences"]} == {
        f"lake/{different}": "different", f"lake/{replaced}": "replaced",
        f"lake/{shrunk}": "replaced", f"lake/{deleted}": "deleted"}
    assert [fetches_again(client, store, key) for key in (same, different, replaced)] == [
        False, True, True]
    assert client.get(deleted).status == 404


def test_verify_finds_damage_on_the_disk(daemon, store, cache):
    key = cache(size=BLOCK)
    daemon.stop()
    for path in daemon.cache_dir.rglob("*.data"):
        contents = bytearray(path.read_bytes())
        if (at := contents.find(store.get(key)[:64])) >= 0:
            contents[at] ^= 1
            path.write_bytes(contents)
    daemon.start()
    wait_until(lambda: not daemon.metric("cache_loading"))
    done = daemon.command("verify", "lake.db.t")
    assert done.returncode == 1 and f"damaged: lake/{key}" in done.stdout
    assert daemon.command("verify", "lake.db.t").returncode == 0


def test_verify_reads_only_cached_bytes_and_only_from_the_origin(make_daemon, store, target):
    daemon = make_daemon({"catalogs": {"lake": catalog(store, target)}})
    store.put(key := data_key(suffix="bin"), Synthetic(200 * MIB))
    for start in (10 * MIB, 90 * MIB):
        daemon.client().get(key, f"{start}-{start + 9}")
    wait_until(lambda: daemon.metric("cache_useful_bytes") == target.served())
    report = verify(daemon, {"prefix": "oss://lake/"}).json
    assert report["dropped"] == 0
    assert report["bytes"] == store.served() == target.served() < 10 * MIB


def test_a_sample_is_random_and_of_the_size_asked(daemon, store, cache):
    keys = [cache() for _ in range(6)]
    store.log.clear()
    for _ in range(40):
        assert verify(daemon, {"sample": 3}).json["files"] == 3
    assert len(store.log) == 120 and {request.key for request in store.log} == set(keys)
    assert json.loads(daemon.command("verify", "--json").stdout)["files"] == 6


def test_verify_fails_and_drops_nothing_when_the_origin_refuses(daemon, store, client, cache):
    key = cache()
    store.inject(status=403)
    done = daemon.command("verify", "oss://lake/wh")
    assert done.returncode == 1 and key in done.stderr and "403" in done.stderr
    store.clear_faults()
    assert not fetches_again(client, store, key)


def test_verify_can_be_cancelled_and_does_not_hold_up_a_stop(daemon, store, cache):
    cache()
    held = store.inject(hold="answer")
    started = daemon.admin("POST", "/api/v1/verify", T)
    assert started.status == 202
    held.wait()
    job = f"/api/v1/jobs/{started.json['id']}"
    assert "verify lake.db.t: running" in daemon.command("status").stdout
    daemon.admin("DELETE", job)
    wait_until(lambda: daemon.admin("GET", job).json["state"] == "cancelled")

    with Client(daemon.admin_url, key=None) as waiting:
        body = json.dumps(T).encode()
        waiting.write(b"POST /api/v1/verify?wait=true HTTP/1.1\r\nHost: localhost\r\n"
                      b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        wait_until(lambda: held.hits == 2)
        daemon.stop()


def test_evict_does_not_wait_behind_refreshes(daemon, store, cache):
    cache()
    held = store.inject(hold="answer")
    for number in range(8):
        post_event(daemon, f"busy{number}")
    wait_until(lambda: held.hits >= 6)
    assert daemon.admin("POST", "/api/v1/evict", T).json["files"] == 1
    assert daemon.metric("refreshes_total") == 0
    held.release()
