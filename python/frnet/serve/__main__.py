"""Serves one model over HTTP, so that many clients can share it."""

import argparse
import asyncio
import logging
import signal
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI

import frnet
from frnet._arguments import add_model_options, model_options, parse, positive, run
from frnet.serve.access import TOKEN_VARIABLE, find_token, listen
from frnet.serve.connections import ACCEPTED_AT_ONCE, Server, bounded_protocol, most_connections
from frnet.serve.limits import Limits

log = logging.getLogger("frnet.serve")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m frnet.serve", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--host", default="127.0.0.1", help="by default, this machine only")
    parser.add_argument("--port", type=int, default=8000, help="by default 8000; 0 takes any")
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help=f"holds the bearer token that clients must give; or set {TOKEN_VARIABLE}",
    )
    parser.add_argument(
        "--allow-no-token",
        action="store_true",
        help="serve other machines without a token, so that anyone who can reach it can use it",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="without a token, accept this name in Host and Origin, as behind a proxy",
    )
    parser.add_argument("--access-log", action="store_true", help="log each request")
    limits = parser.add_argument_group("limits")
    for option, default, meaning in [
        ("--max-body-mb", Limits.max_body_bytes >> 20, "MiB in a body, as sent and unpacked"),
        ("--max-points", Limits.max_points, "points in a cloud"),
        ("--max-queue", Limits.max_queue, "requests in hand"),
        (
            "--transfer-seconds",
            Limits.transfer_seconds,
            "to send a head or a body, or take an answer",
        ),
    ]:
        limits.add_argument(
            option, type=positive, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    add_model_options(parser)
    return parse(parser)


def serve(
    app: FastAPI, listener: socket.socket, protocol: type[asyncio.Protocol], access_log: bool
) -> None:
    """Returns after SIGTERM or Ctrl-C, once every request in hand has its answer."""
    level = "info" if access_log else "warning"
    config = uvicorn.Config(
        app,
        # Left to choose, uvicorn takes uvloop if it is there, which accepts without limit.
        loop="asyncio",
        http=protocol,
        ws="none",
        backlog=ACCEPTED_AT_ONCE,
        log_level=level,
        server_header=False,
    )
    server = Server(config)
    # After draining, uvicorn raises the signal again, which would make a clean stop look a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    host, port = listener.getsockname()[:2]
    log.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([listener])


def main() -> int:
    arguments = parse_arguments()
    options = model_options(arguments)
    for_card = {name: value for name, value in options.items() if name.startswith("p150_")}
    frnet.prepare_environment(backend=options.get("backend"), **for_card)
    # Only now, since it loads NumPy, whose threads must not be running when that is called.
    from frnet.serve.app import create_app

    token = find_token(arguments.token_file)
    limits = Limits(
        max_body_bytes=arguments.max_body_mb << 20,
        max_points=arguments.max_points,
        max_queue=arguments.max_queue,
        transfer_seconds=arguments.transfer_seconds,
    )
    protocol = bounded_protocol(most_connections(limits), limits.transfer_seconds)
    may_be_remote = token is not None or arguments.allow_no_token
    # The port comes first, since a card takes seconds to open.
    with (
        listen(arguments.host, arguments.port, may_be_remote=may_be_remote) as listener,
        frnet.FRNet.from_pretrained(**options) as model,
    ):
        app = create_app(model, limits=limits, token=token, allowed_hosts=arguments.allow_host)
        serve(app, listener, protocol, arguments.access_log)
    log.info("stopped")
    return 0


if __name__ == "__main__":
    run(main)
