"""Who can reach the server: its address, its bearer token, and other sites' pages."""

import hashlib
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_VARIABLE = "FRNET_TOKEN"
BEARER = HTTPBearer(auto_error=False)


def find_token(file: Path | None) -> str | None:
    """There is no option for the token itself, since every user can read a command line."""
    token = file.read_text(errors="replace") if file else os.environ.get(TOKEN_VARIABLE)
    if token is None:
        return None
    # An empty one is a secret that failed to arrive, and must not open the server to all.
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise ValueError(
            f"{file or TOKEN_VARIABLE} must hold one word of ASCII; make a token with "
            "`openssl rand -hex 32`"
        )
    return token.strip()


def token_check(token: str) -> Callable[..., Awaitable[None]]:
    """A FastAPI dependency that refuses requests without the token."""

    def digest(text: str) -> bytes:
        # Digests have one length, so the comparison's time does not tell the token's.
        return hashlib.sha256(text.encode()).digest()

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]) -> None:
        if given is None or not hmac.compare_digest(digest(given.credentials), digest(token)):
            raise HTTPException(
                401,
                "give the server's token in the header `Authorization: Bearer TOKEN`",
                headers={"WWW-Authenticate": "Bearer"},
            )

    return check


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def listen(host: str, port: int, *, may_be_remote: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = host if family == socket.AF_INET6 else socket.gethostbyname(host)
        if not may_be_remote and not is_loopback(address):
            raise ValueError(
                f"anyone who can reach {address} could use the server; set {TOKEN_VARIABLE} or "
                "--token-file, leave --host out, or add --allow-no-token"
            )
        listener = socket.create_server((address, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(
            f"cannot listen on {host}:{port} ({error}); check --host and --port"
        ) from None
    # Connections inherit this. Without it, a small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class RefuseOtherSites:
    """Keeps a web page from using a server that has no token, through its visitor's browser.

    Such a request has the page's `Origin`. If the page's own name has been pointed at loopback, it
    has that name as its `Host`.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: Collection[str]) -> None:
        self.app = app
        self.allowed_hosts = {name_in(host) for host in allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (header := self.foreign_header(scope)):
            remedy = "give the server a token, or name that host with --allow-host"
            refusal = {"detail": f"the request's {header} is another site's; {remedy}"}
            return await JSONResponse(refusal, 403)(scope, receive, send)
        await self.app(scope, receive, send)

    def foreign_header(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        local_address, _ = scope.get("server") or ("", None)
        if host is not None and is_loopback(local_address):
            name = name_in(host)
            # A client that connects to 0.0.0.0 reaches loopback too.
            if not is_loopback(name) and name not in {"0.0.0.0", "::", *self.allowed_hosts}:
                return "Host"
        if origin is not None:
            site = origin.partition("://")[2]
            if site != host and name_in(site) not in self.allowed_hosts:
                return "Origin"
        return None


def name_in(host_and_port: str) -> str:
    # The colons of a bare IPv6 address begin no port.
    return re.sub(r"^(\[.*\]|[^:]*):\d*$", r"\1", host_and_port).strip("[]").lower()
