"""Engines that open each file with a HEAD get its end fetched beside that HEAD."""
import pytest

from support import (BLOCK, KIB, MIB, Synthetic, catalog, data_key, manifest_key, settled,
                     wait_until)

SIZE = 3 * MIB + 5


def put(store, size=SIZE, make_key=data_key):
    key = make_key()
    return key, store.put(key, Synthetic(size)[:])


def read_end(client, key, data, length=BLOCK):
    response = client.get(key, f"{max(0, len(data) - length)}-{len(data) - 1}")
    assert (response.status, response.body) == (206, data[-length:])


def form_habit(store, client, size=SIZE, length=BLOCK, files=2, make_key=data_key):
    for _ in range(files):
        key, data = put(store, size, make_key)
        assert client.head(key).status == 200
        read_end(client, key, data, length)


def gets_beside_head(store, client):
    key, _ = put(store)
    assert client.head(key).status == 200
    return settled(lambda: len(store.requests("GET", key)))


@pytest.mark.parametrize("size, length", [(SIZE, 8), (SIZE, 200 * KIB), (700 * KIB, BLOCK)])
def test_the_read_after_the_head_costs_no_further_request(store, client, size, length):
    form_habit(store, client, size, length)
    key, data = put(store, size)
    head = store.inject(method="HEAD", key=key, hold="answer")
    client.start("HEAD", key)
    wait_until(lambda: store.requests("GET", key), what="a GET beside the HEAD")
    head.release()
    assert client.read("HEAD").status == 200
    read_end(client, key, data, length)
    assert settled(lambda: len(store.requests("GET", key))) == 1


@pytest.mark.parametrize("wanted", ["-100", f"{SIZE - 100}-"])
def test_a_read_joins_the_guess_while_it_is_unanswered(store, client, wanted):
    form_habit(store, client)
    key, data = put(store)
    guess = store.inject(method="GET", key=key, hold="answer")
    assert client.head(key).status == 200
    guess.wait()
    client.start("GET", key, range=wanted)
    assert settled(lambda: len(store.requests("GET", key))) == 1
    guess.release()
    assert client.read().body == data[-100:]


@pytest.mark.parametrize("fault", [dict(status=403), dict(status=500), dict(cut=1000)])
def test_a_failed_guess_reaches_no_client(store, client, fault):
    form_habit(store, client)
    key, data = put(store)
    guess = store.inject(method="GET", key=key, times=1, **fault)
    assert client.head(key).status == 200
    wait_until(lambda: guess.hits)
    read_end(client, key, data)


def test_a_key_that_may_only_head_gets_no_bytes(store, client):
    form_habit(store, client)
    key, _ = put(store)
    store.inject(method="GET", key=key, status=403)
    assert [client.head(key).status, client.get(key, "-8").status,
            client.head(key).status] == [200, 403, 200]


def test_missing_and_empty_objects_are_answered_as_ever(store, client):
    form_habit(store, client, files=4)
    assert client.head(data_key()).status == 404
    key, _ = put(store, 0)
    assert client.head(key).headers["content-length"] == "0"
    wait_until(lambda: store.requests("GET", key))
    response = client.get(key)
    assert (response.status, response.body) == (200, b"")


def test_it_takes_two_files_to_start_and_at_most_four_to_stop(store, client):
    form_habit(store, client, files=1)
    assert gets_beside_head(store, client) == 0
    form_habit(store, client, files=10)
    assert [gets_beside_head(store, client) for _ in range(5)] == [1, 1, 1, 1, 0]


def test_downloads_of_large_files_teach_nothing(store, client):
    for _ in range(3):
        key, data = put(store)
        assert (client.head(key).status, client.get(key).body) == (200, data)
    assert gets_beside_head(store, client) == 0


def test_another_table_has_its_own_habit(store, client):
    form_habit(store, client, files=4)
    key = data_key().replace("/t/", "/other/")
    store.put(key, b"data")
    assert client.head(key).status == 200
    assert settled(lambda: len(store.requests("GET", key))) == 0


def why_stored(daemon, key):
    """From the summaries, as docs/storage.md describes them."""
    for summary in daemon.cache_dir.glob("*.summary"):
        records = summary.read_bytes()
        while records:
            length = int.from_bytes(records[4:6], "little")
            if key.encode() in records[:length]:
                yield ("prefetched", "warmed", "read", "metadata")[records[7]]
            records = records[length:]


@pytest.mark.parametrize("make_key, size, next_size, why", [
    (manifest_key, 900, 900, "metadata"), (data_key, SIZE, SIZE, "metadata"),
    (data_key, 900, 900, "prefetched"), (data_key, 900 * KIB, SIZE, "prefetched")])
def test_only_metadata_is_kept_as_such(daemon, store, client, make_key, size, next_size, why):
    form_habit(store, client, size, make_key=make_key)
    key, _ = put(store, next_size, make_key)
    assert client.head(key).status == 200
    assert wait_until(lambda: set(why_stored(daemon, key))) == {why}


@pytest.mark.parametrize("policy, guesses", [("read,meta", 1), ("read", 0), ("meta", 0)])
def test_there_is_no_guess_where_heads_and_gets_go_apart(make_daemon, store, target, policy,
                                                         guesses):
    daemon = make_daemon({"catalogs": {"lake": catalog(store, target)}})
    assert daemon.reload(
        {"catalogs": {"lake": {"options": {"io-cache.policy": policy}}}}).status == 200
    client = daemon.client()
    form_habit(store, client, files=4)
    assert gets_beside_head(store, client) == 0
    key, _ = put(store)
    assert client.head(key).status == 200
    assert settled(lambda: len(target.requests("GET", key))) == guesses
