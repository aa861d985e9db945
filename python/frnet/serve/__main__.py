"""Serves one model over HTTP, so that many clients can share it."""

import argparse
import logging
import signal
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI

import frnet
from frnet._arguments import add_model_options, model_options, parse, positive, run
from frnet.serve.access import TOKEN_VARIABLE, exposure_warning, find_token, listen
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
    parser.add_argument("--access-log", action="store_true", help="log each request")
    limits = parser.add_argument_group("limits")
    for option, default, meaning in [
        ("--max-body-mb", Limits.max_body_bytes >> 20, "MiB in a body, as sent and unpacked"),
        ("--max-points", Limits.max_points, "points in a cloud"),
        ("--max-queue", Limits.max_queue, "requests in hand"),
        ("--transfer-seconds", Limits.transfer_seconds, "to send a body, or to take an answer"),
    ]:
        limits.add_argument(
            option, type=positive, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    add_model_options(parser)
    return parse(parser)


def serve(app: FastAPI, listener: socket.socket, access_log: bool) -> None:
    """Returns after SIGTERM or Ctrl-C, once every request in hand has its answer."""
    level = "info" if access_log else "warning"
    # h11 bounds a request's headers. By default uvicorn would prefer any faster parser that is there.
    config = uvicorn.Config(app, http="h11", ws="none", log_level=level, server_header=False)
    server = uvicorn.Server(config)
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
    # The port comes first, since a card takes seconds to open.
    with (
        listen(arguments.host, arguments.port) as listener,
        frnet.FRNet.from_pretrained(**options) as model,
    ):
        if warning := exposure_warning(listener.getsockname()[0], token):
            log.warning(warning)
        serve(create_app(model, limits=limits, token=token), listener, arguments.access_log)
    log.info("stopped")
    return 0


if __name__ == "__main__":
    run(main)
