"""The server, which lets only the page in.

It runs in a thread of its own. The main one is left to the learner, so that Ctrl-C stops training.
"""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from latentune.messages import LatentuneError
from latentune.ui.review.desk import Desk
from latentune.ui.review.finishing import Finisher
from latentune.ui.review.routes import routes_for

#: Room to name a million items twice.
LARGEST_REQUEST = 2**24
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}
HOST = "127.0.0.1"
SECONDS_TO_STOP = 2


def _refusal(_: Request, error: Exception) -> Response:
    """Of a request that is malformed, or that cannot be met now."""
    if isinstance(error, ValidationError):
        return JSONResponse({"error": error.errors()[0]["msg"].removeprefix("Value error, ")}, 400)
    return JSONResponse({"error": str(error)}, 409)


class Guard:
    """Lets in only the page that was opened at the printed address.

    Every path starts with the `token`. It is no cookie, since a browser shares those among a host's ports.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This page answers only to itself, at 127.0.0.1.", 403)
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self._token):
            return PlainTextResponse("Open the whole address that `latentune review` printed.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must say how long it is.", 411)
        if int(headers.get("content-length", 0)) > LARGEST_REQUEST:
            return PlainTextResponse("The request is too large.", 413)
        return None


@contextmanager
def served(desk: Desk, finisher: Finisher, port: int) -> Iterator[str]:
    """Yields the page's address. Port 0 is any free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise LatentuneError(f"Cannot listen on port {port}: {cause}. Choose another --port, or none.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    port = listener.getsockname()[1]
    token = secrets.token_urlsafe(24)
    routes = [Mount(f"/{token}", routes=routes_for(desk, finisher))]
    handlers = {ValidationError: _refusal, LatentuneError: _refusal}
    app = Guard(Starlette(routes=routes, exception_handlers=handlers), token, port)
    config = uvicorn.Config(app, ws="none", lifespan="off", log_level="error", proxy_headers=False)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{port}/{token}/"
    finally:
        desk.is_closed = True
        server.should_exit = True
        thread.join(SECONDS_TO_STOP)
