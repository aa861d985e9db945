"""The server's bounds, its token, and how it starts and stops. Everything stays on loopback."""

import base64
import http.client
import io
import json
import os
import signal
import socket
from contextlib import ExitStack, closing
from unittest.mock import Mock

import httpx
import numpy as np
import pytest

import frnet
from frnet.serve.__main__ import main
from frnet.serve.access import find_token

from .tools import DEMO, metric, module, serving, wait_for

TOKEN = "made-up-for-this-test"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
MEBIBYTE = 1 << 20
MOST_POINTS = 30_000
PREDICT = "/predict?format=bin&columns=4"


@pytest.fixture(scope="module")
def server():
    limits = ["--max-body-mb=1", f"--max-points={MOST_POINTS}", "--max-queue=2"]
    with serving(*DEMO, *limits, "--transfer-seconds=2", FRNET_TOKEN=TOKEN) as client:
        client.headers.update(AUTHORIZED)
        yield client


def begin_request(server, length, target=PREDICT):
    """A request whose body is yet to come."""
    connection = http.client.HTTPConnection(server.base_url.host, server.base_url.port, timeout=60)
    connection.request("POST", target, headers=AUTHORIZED | {"Content-Length": length})
    return closing(connection)


def wait_for_queue(server, length):
    wait_for(lambda: metric(server, "frnet_queue_length") == length)


def assert_too_large(answer, cause):
    assert answer.status_code == 413
    assert cause in answer.json()["detail"]


def test_a_body_is_bounded_however_it_is_sent(server, scene):
    over = bytes(MEBIBYTE + 16)
    assert_too_large(server.post(PREDICT, content=over), "--max-body-mb")
    chunked = server.post(PREDICT, content=iter([over[:MEBIBYTE], over[MEBIBYTE:]]))
    assert chunked.request.headers["transfer-encoding"] == "chunked"
    assert_too_large(chunked, "--max-body-mb")
    wrapped = {"data": base64.b64encode(over).decode()}
    assert_too_large(server.post(PREDICT, json=wrapped), "--max-body-mb")
    with begin_request(server, 10**12) as unsent:
        assert unsent.getresponse().status == 413
    # At the limit it is read, and only then found to have too many points.
    assert_too_large(server.post(PREDICT, content=over[:MEBIBYTE]), "--max-points")
    assert server.post(PREDICT, content=iter([scene[:MOST_POINTS].tobytes()])).status_code == 200


def test_a_text_file_is_read_no_further_than_the_limit_of_points(server):
    # A reader that went on to the last row would refuse that, with 422.
    body = b"x,y,z\n" + b"1,2,3\n" * (MOST_POINTS + 1) + b"1,2,damaged\n"
    assert_too_large(server.post("/predict?format=csv", content=body), "--max-points")


def test_what_a_small_body_unpacks_to_is_bounded(server):
    file = io.BytesIO()
    np.savez_compressed(file, points=np.ones((MOST_POINTS, 10), "f4"))
    assert len(file.getvalue()) < MEBIBYTE / 100
    assert_too_large(server.post("/predict?format=npz", content=file.getvalue()), "unpacks to")


def test_a_full_queue_refuses_until_the_slow_clients_are_dropped(server, sweeps):
    body = sweeps[0].tobytes()
    with begin_request(server, len(body)) as first, begin_request(server, len(body)) as second:
        wait_for_queue(server, 2)
        refused = server.post(PREDICT, content=body)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert server.get("/health").status_code == 200
        assert [first.getresponse().status, second.getresponse().status] == [408, 408]
    assert server.post(PREDICT, content=body).status_code == 200


def test_a_client_that_leaves_gives_up_its_place(server):
    before = metric(server, "frnet_requests_total", status="499")
    with begin_request(server, 1600):
        wait_for_queue(server, 1)
    wait_for_queue(server, 0)
    assert metric(server, "frnet_requests_total", status="499") == before + 1


def test_a_client_that_does_not_read_holds_its_place_until_it_is_dropped(server, scene):
    body = scene[:MOST_POINTS].tobytes()
    before = metric(server, "frnet_requests_total", status="200")
    with begin_request(server, len(body), f"{PREDICT}&probabilities=true") as connection:
        connection.send(body)
        wait_for(lambda: metric(server, "frnet_requests_total", status="200") > before)
        assert metric(server, "frnet_queue_length") == 1
        wait_for_queue(server, 0)
        with pytest.raises(http.client.IncompleteRead):
            connection.getresponse().read()


def test_only_the_token_opens_the_server(server):
    with httpx.Client(base_url=server.base_url, trust_env=False) as stranger:
        for header in b"", b"Bearer", b"Bearer made-up", b"Bearer \xe9", f"Basic {TOKEN}".encode():
            for method, path in ("POST", PREDICT), ("GET", "/info"), ("GET", "/metrics"):
                answer = stranger.request(method, path, headers={"Authorization": header})
                assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
        assert stranger.get("/health").status_code == 200
        assert stranger.get("/openapi.json").json()["paths"]["/predict"]["post"]["security"]
    assert TOKEN not in server.get("/info").raise_for_status().text + server.log.read_text()


def test_a_token_comes_from_a_file_or_the_environment_and_is_never_empty(tmp_path, monkeypatch):
    monkeypatch.delenv("FRNET_TOKEN", raising=False)
    assert find_token(None) is None
    monkeypatch.setenv("FRNET_TOKEN", "")
    with pytest.raises(ValueError, match="FRNET_TOKEN must hold"):
        find_token(None)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    assert find_token(tmp_path / "token") == TOKEN


def test_an_address_beyond_loopback_needs_a_token_or_leave(monkeypatch):
    """No socket is made."""

    def start(*words):
        monkeypatch.setattr("sys.argv", ["", *DEMO, *words])
        main()

    monkeypatch.setattr(socket, "create_server", Mock(side_effect=InterruptedError))
    monkeypatch.setattr(frnet, "prepare_environment", Mock())
    monkeypatch.delenv("FRNET_TOKEN", raising=False)
    for address in "0.0.0.0", "", "::", "192.0.2.7":
        with pytest.raises(ValueError, match="FRNET_TOKEN.*--allow-no-token"):
            start("--host", address)
    socket.create_server.assert_not_called()

    allowed = [["--host=0.0.0.0", "--allow-no-token"], ["--host=127.0.1.1"], ["--host=::1"], []]
    for words in allowed:
        with pytest.raises(OSError, match="cannot listen"):
            start(*words)
    monkeypatch.setenv("FRNET_TOKEN", TOKEN)
    with pytest.raises(OSError, match="cannot listen"):
        start("--host=0.0.0.0")
    assert socket.create_server.call_count == len(allowed) + 1


def test_without_a_model_the_server_does_not_start(tmp_path):
    error = module("serve", "--port=0", status=1, env=os.environ | {"HOME": str(tmp_path)}).stderr
    assert "frnet download" in error and "demo" in error


def test_a_port_in_use_is_one_line(server):
    environment = os.environ | {"FRNET_TOKEN": TOKEN}
    error = module("serve", *DEMO, "--port", server.base_url.port, status=1, env=environment).stderr
    assert error.startswith("error: cannot listen") and error.count("\n") == 1


def test_sigterm_answers_the_requests_in_hand_and_takes_no_more(sweeps, model):
    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex((server.base_url.host, server.base_url.port)) != 0

    body = sweeps[0].tobytes()
    with serving(*DEMO) as server, begin_request(server, len(body)) as connection:
        wait_for_queue(server, 1)
        server.process.send_signal(signal.SIGTERM)
        wait_for(is_refused)
        connection.send(body)
        assert json.load(connection.getresponse())["labels"] == model(sweeps[0]).labels.tolist()
        assert server.process.wait(60) == 0


def connect(server):
    """With a small buffer, so that a few answers fill it."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect((server.base_url.host, server.base_url.port))
    return connection


def test_clients_that_never_read_do_not_keep_sigterm_waiting(scene):
    body = scene[:MOST_POINTS].tobytes()
    head = f"POST {PREDICT}&probabilities=true HTTP/1.1\r\nHost: localhost\r\n"
    with (
        serving(*DEMO, "--transfer-seconds=2") as server,
        connect(server) as one_large_answer,
        connect(server) as many_small_answers,
    ):
        many_small_answers.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 600)
        one_large_answer.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        one_large_answer.recv(1, socket.MSG_PEEK)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0


def test_a_client_that_never_finishes_its_head_is_dropped(server):
    with connect(server) as silent, connect(server) as slow:
        slow.sendall(b"GET /health HTTP/1.1\r\n")
        assert silent.recv(1) == slow.recv(1) == b""


def test_more_idle_connections_than_open_files_shut_nobody_out(sweeps):
    body = sweeps[0].tobytes()
    with (
        serving(*DEMO, "--transfer-seconds=600", open_files=256) as server,
        begin_request(server, len(body)) as in_hand,
        ExitStack() as stack,
    ):
        wait_for_queue(server, 1)
        for _ in range(600):
            stack.enter_context(connect(server))
        assert httpx.get(server.base_url.join("/health"), timeout=60, trust_env=False).is_success
        in_hand.send(body)
        assert in_hand.getresponse().status == 200
