"""client.py PORT CHECK...: asks the server that serve.c has started on loopback."""

import gzip
import http.client
import select
import socket
import sys

PORT = int(sys.argv[1])
PATH = "/debug/pprof/profile"


def ask(target, method="GET", **more):
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=60)
    connection.request(method, target, **more)
    return connection


def expect(connection, status, text=b""):
    response = connection.getresponse()
    body = response.read()
    assert response.status == status and text in body, (response.status, body)
    return body


def expect_profile(connection):
    assert b"nanoseconds" in gzip.decompress(expect(connection, 200))


def begin_long_request():
    """Of two requests, the server refuses one. The other is then known to be in hand."""
    both = [ask(PATH + "?seconds=600") for _ in range(2)]
    answered = select.select([each.sock for each in both], [], [], 60)[0]
    refused, waiting = both if both[0].sock in answered else reversed(both)
    expect(refused, 500, b"already in use")
    return waiting


def profile():
    expect_profile(ask(PATH + "?seconds=1"))


def bad_requests():
    for seconds in "0", "-1", "601", "1.5", "x", "4294967297", "9" * 30:
        expect(ask(PATH + "?seconds=" + seconds), 400, b"from 1 to 600")
    for path in "/", "/debug/pprof/heap", PATH + "/more":
        expect(ask(path), 404, PATH.encode())
    expect(ask(PATH, "DELETE"), 405)
    expect(ask(PATH, headers={"Content-Length": "1000000000"}), 400, b"no body")
    try:
        expect(ask(PATH, headers={"Long": "x" * 20000}), 431)
    except ConnectionError:
        pass  # Closing with part of the request unread may reset the connection.


def one_at_a_time():
    begin_long_request().close()
    profile()


def silent_clients():
    """They take every place, and lose it at their deadline."""
    silent = [socket.create_connection(("127.0.0.1", PORT), 60) for _ in range(16)]
    for each in silent:
        each.sendall(b"GET /debug")
    expect(ask("/"), 404)
    assert select.select(silent, [], [], 0)[0], "a seventeenth client was served beside them"
    for each in silent:
        assert each.recv(1) == b""


def ends_the_program():
    waiting = begin_long_request()
    open("end", "w").close()
    expect_profile(waiting)


for check in sys.argv[2:]:
    globals()[check]()
