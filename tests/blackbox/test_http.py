"""HTTP/1.1 on the data port: connections, pipelining, back-pressure and malformed requests."""
import contextlib
import socket
import struct
import time

import pytest

from support import (GIB, KIB, MIB, Synthetic, checked_key, data_key, mutable_key, settled,
                     wait_until)

HOST = b"Host: localhost\r\n"
PUT = b"PUT /lake/wh/file HTTP/1.1\r\n" + HOST
CHUNKED = PUT + b"Transfer-Encoding: chunked\r\n\r\n"
MALFORMED = {
    "noise": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" * 9,
    "no method": b"/lake/wh/file HTTP/1.1\r\n\r\n",
    "space in the target": b"GET /lake/wh/a b HTTP/1.1\r\n" + HOST + b"\r\n",
    "relative target": b"GET lake/wh/file HTTP/1.1\r\n" + HOST + b"\r\n",
    "bad escape": b"GET /lake/wh/%zz HTTP/1.1\r\n" + HOST + b"\r\n",
    "no host": b"GET /lake/wh/file HTTP/1.1\r\n\r\n",
    "two hosts": b"GET /lake/wh/file HTTP/1.1\r\n" + HOST + b"Host: lake.localhost\r\n\r\n",
    "fragment": b"GET /lake/wh/file#a HTTP/1.1\r\n" + HOST + b"\r\n",
    "asterisk": b"OPTIONS * HTTP/1.1\r\n" + HOST + b"\r\n",
    "HTTP/2": b"GET /lake/wh/file HTTP/2.0\r\n" + HOST + b"\r\n",
    "folded header": PUT + b"Name: a\r\n b\r\n\r\n",
    "length past 63 bits": PUT + b"Content-Length: 9223372036854775808\r\n\r\n",
    "no name": PUT + b": value\r\n\r\n",
    "no colon": PUT + b"Name\r\n\r\n",
    "space before a colon": PUT + b"Content-Length : 0\r\n\r\n",
    "NUL in a value": PUT + b"Name: a\0b\r\n\r\n",
    "CR in a value": PUT + b"Name: a\rb\r\n\r\n",
    "negative length": PUT + b"Content-Length: -1\r\n\r\n",
    "huge length": PUT + b"Content-Length: 99999999999999999999999\r\n\r\n",
    "two lengths": PUT + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "length and chunks": PUT + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "unknown coding": PUT + b"Transfer-Encoding: gzip\r\n\r\n",
    "bad chunk size": CHUNKED + b"xyz\r\n",
    "bad chunk end": CHUNKED + b"1\r\naXX0\r\n\r\n",
}


@pytest.fixture
def cached(client, store):
    key = data_key()
    store.put(key, Synthetic(MIB))
    client.get(key)
    return key


def test_malformed_requests_are_refused_and_reach_no_object(daemon, store):
    store.anonymous, answers = True, {}
    for name, request in MALFORMED.items():
        client = daemon.client(timeout=10)
        with contextlib.suppress(OSError):
            client.write(request)
            response = client.read()
            answers[name] = (response.status // 100, bool(response.code and response.cache))
    assert answers == dict.fromkeys(MALFORMED, (4, True))
    assert store.get("wh/file") is None and not store.requests("GET")


def test_decoded_text_cannot_become_upstream_headers(client, store):
    for key in data_key("wh/a\r\nInjected: 1\r\n"), "wh/.a\r\nInjected: 1", data_key("wh/a\0b"):
        store.put(key, b"data")
        response = client.get(key)
        assert response.status == 400 or response.body == b"data"
    assert not any("injected" in request.headers for request in store.log)


def test_pipelined_requests_are_answered_in_order(client, store, cached):
    cold, hint, data = data_key(), mutable_key(), store.get(cached)
    store.put(cold, b"cold")
    store.latency = 0.02
    steps = [("GET", cold, None, b"cold"), ("GET", cached, None, data[:]),
             ("PUT", hint, b"one", b""), ("GET", hint, None, b"one"), ("HEAD", cached, None, b""),
             ("PUT", cached, b"two", b""), ("GET", cached, None, b"two")]
    client.write(b"".join(
        client.encode(client.prepare(method, key, headers={"content-length": 3} if body else {}))
        + (body or b"") for method, key, body, _ in steps))
    assert [client.read(step[0]).body for step in steps] == [step[3] for step in steps]


def test_a_long_pipeline_of_hits(client, store, cached):
    client.write(b"".join(client.encode(client.prepare("GET", cached, range=f"{at}-{at + 99}"))
                          for at in range(300)))
    assert [client.read().body for _ in range(300)] == [
        store.get(cached)[at:at + 100] for at in range(300)]


def test_a_request_may_arrive_a_byte_at_a_time(client, store):
    message = client.prepare("PUT", "wh/file", headers={"transfer-encoding": "chunked"})
    for byte in client.encode(message) + b"2;ext=1\r\nda\r\n2\r\nta\r\n0\r\nTrailer: x\r\n\r\n":
        client.write(bytes([byte]))
        time.sleep(0.0005)
    assert client.read().status == 200 and store.get("wh/file") == b"data"


def test_one_connection_outlives_every_kind_of_answer(client, store, cached):
    sock, etag = client.sock, client.head(cached).headers["etag"]
    assert [response.status for response in [
        client.get(data_key()), client.head(data_key()), client.get(cached, f"{MIB}-"),
        client.get(cached, headers={"if-none-match": etag}), client.delete("wh/file"),
        client.get(cached, now=0), client.head(mutable_key()), client.get(cached)]] == [
        404, 404, 416, 304, 204, 403, 404, 200]
    assert client.sock is sock


def test_the_body_of_a_refused_request_is_not_taken_for_a_request(client, store, cached):
    inner = client.encode(client.prepare("DELETE", cached))
    assert client.put("wh/file", inner, now=0).status == 403
    assert client.get(cached).status == 200
    assert not store.requests("DELETE")


def test_a_refused_body_is_read_to_its_end(client):
    client.start("PUT", "wh/file", headers={"content-length": str(32 * MIB)}, now=0)
    client.write(bytes(32 * MIB))
    assert client.read().status == 403


@pytest.mark.parametrize("version, headers", [(b"HTTP/1.0", {}),
                                              (b"HTTP/1.1", {"connection": "close"})])
def test_a_client_that_expects_a_close_gets_one(client, store, cached, version, headers):
    message = client.prepare("GET", cached, headers=headers)
    client.write(client.encode(message).replace(b"HTTP/1.1", version))
    client.read_head()
    assert client.stream.read() == store.get(cached)[:]


def test_chunks_end_an_http_1_0_connection(client, store):
    message = client.prepare("PUT", "wh/file", headers={"transfer-encoding": "chunked",
                                                        "connection": "keep-alive"})
    client.write(client.encode(message).replace(b"HTTP/1.1", b"HTTP/1.0") +
                 b"4\r\ndata\r\n0\r\n\r\n")
    assert client.read().headers["connection"] == "close" and store.get("wh/file") == b"data"


def test_a_client_that_has_finished_sending_still_gets_its_answer(client, store, cached):
    client.start("GET", cached)
    client.sock.shutdown(socket.SHUT_WR)
    assert client.read().body == store.get(cached)[:]


@pytest.mark.parametrize("missing", [0, 5])
def test_an_end_that_comes_with_the_last_bytes_closes_the_connection(client, cached, missing):
    assert client.head(cached).status == 200
    request = client.encode(client.prepare("HEAD", cached))
    client.sock.settimeout(10)
    client.sock.send(request[:len(request) - missing], socket.MSG_MORE)
    client.sock.shutdown(socket.SHUT_WR)
    assert client.stream.read().count(b"HTTP/1.1 200") == (0 if missing else 1)


def test_a_reset_that_comes_with_part_of_a_head_closes_the_connection(daemon):
    for _ in range(50):
        with socket.create_connection(("127.0.0.1", daemon.port)) as sock:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            sock.sendall(b"GET /lake/wh/file HTTP/1.1\r\nHo")
    assert settled(lambda: daemon.metric("connections")) == 0


@pytest.mark.parametrize("size", [4 * KIB - 1, 4 * KIB, 4 * KIB + 1, 8 * KIB, 50 * KIB])
def test_heads_that_fill_the_buffer_are_read_to_their_end(client, cached, size):
    message = client.prepare("HEAD", cached, headers={"padding": ""})
    message.headers["padding"] = "x" * (size - len(client.encode(message)))
    client.close()
    client.write(client.encode(message) * 2)
    assert [client.read("HEAD").status for _ in range(2)] == [200, 200]


def test_an_upgrade_offer_is_served_as_http_1(client, store, cached):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMA"}
    assert client.get(cached, headers=offer).body == store.get(cached)[:]
    assert client.put("wh/file", b"data", headers=offer).status == 200
    assert client.get("wh/file").body == b"data"


@pytest.mark.parametrize("name", [data_key, checked_key, mutable_key])
def test_a_client_that_stops_reading_stops_the_download(make_daemon, store, name):
    client, key = make_daemon({"cache": {"memory": "32MiB"}}).client(), name()
    data = store.put(key, Synthetic(4 * GIB))
    client.start("GET", key)
    client.read_head()
    assert settled(store.served) < 96 * MIB
    assert client.stream.read(100 * MIB) == data[:100 * MIB]
    client.close()
    assert settled(store.served) < 256 * MIB


def test_a_store_that_stops_reading_stops_the_upload(client, store):
    store.inject(hold="request")
    client.start("PUT", "wh/file", headers={"content-length": GIB})
    client.sock.settimeout(1.5)
    with pytest.raises(TimeoutError):
        for _ in range(96 * MIB // (64 * KIB)):
            client.write(bytes(64 * KIB))


@pytest.mark.parametrize("headers, body", [
    ({"transfer-encoding": "chunked"}, b"4\r\ndata\r\n0\r\n\r\n"),
    ({"content-length": "4"}, b"data")], ids=["chunked", "sized"])
def test_a_request_may_follow_a_late_body_in_the_same_packet(client, store, headers, body):
    client.start("PUT", "wh/file", headers=headers)
    wait_until(lambda: store.log)
    client.write(body + client.encode(client.prepare("GET", "wh/file")))
    assert [client.read().status, client.read().body] == [200, b"data"]


def test_a_cut_answer_does_not_look_complete_to_http_1_0(client, store):
    store.put(key := mutable_key(), b"fffff\r\n" + bytes(MIB))
    store.inject(cut=KIB, headers={"Content-Length": None, "Transfer-Encoding": "chunked"})
    client.write(client.encode(client.prepare("GET", key)).replace(b"HTTP/1.1", b"HTTP/1.0"))
    with pytest.raises(ConnectionResetError):
        client.read()


def test_answers_wait_for_a_client_that_reads_late(client, store):
    data = store.put(key := mutable_key(), Synthetic(100 * KIB))
    client.write(client.encode(client.prepare("GET", key)) * 100)
    assert settled(lambda: len(store.log)) < 100
    assert [client.read().body for _ in range(100)] == [data[:]] * 100
