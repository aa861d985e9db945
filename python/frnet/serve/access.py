"""Who can reach the server: its address, and its bearer token."""

import hashlib
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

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


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(
            f"cannot listen on {host}:{port} ({error}); check --host and --port"
        ) from None
    # Connections inherit this. Without it, a small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def exposure_warning(bound_address: str, token: str | None) -> str | None:
    if token is not None or ipaddress.ip_address(bound_address).is_loopback:
        return None
    return (
        f"the server is exposed on {bound_address} without a token, so anyone who can reach it "
        f"can use it; set {TOKEN_VARIABLE} or --token-file, or leave --host out"
    )
