"""Who may call the endpoint."""

import hashlib
import hmac
import os
import re
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from steadyrec.errors import InputError
from steadyrec.serving.options import API_KEY_VARIABLE

OPEN_PATH = "/health"  # for load balancers; it says nothing about the model
_ADDRESS_OR_LOCALHOST = re.compile(r"([\d.]+|\[[\da-f:.]+\]|localhost)(:\d+)?", re.IGNORECASE)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def key_digest(host: str) -> bytes | None:
    """The digest of the API key, which is all that replicas are given. Only loopback may do without one."""
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not key and not is_loopback(host):
        raise InputError(f"Other machines could reach {host}. Set {API_KEY_VARIABLE} to an API key, or use 127.0.0.1.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The API key in {API_KEY_VARIABLE} must be printable ASCII, to fit in an HTTP header.")
    return _digest(key) if key else None


class Gate:
    """ASGI middleware that turns a request away before its body is parsed."""

    def __init__(self, app: ASGIApp, digest: bytes | None) -> None:
        self._app, self._digest = app, digest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        if scope["path"] == scope.get("root_path", "") + OPEN_PATH:
            return None
        headers = Headers(scope=scope)
        if self._digest is None:
            # A web page can point its own domain at 127.0.0.1, and so read the replies through the user's browser.
            if _ADDRESS_OR_LOCALHOST.fullmatch(headers.get("host", "localhost")):
                return None
            return JSONResponse({"detail": f"To be called by a host name, the server needs {API_KEY_VARIABLE}."}, 403)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        key = token if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        if hmac.compare_digest(_digest(key.strip()), self._digest):
            return None
        detail = "Send the API key as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
