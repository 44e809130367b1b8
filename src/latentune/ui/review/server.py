"""The server. Each route checks what it is given, and passes it to the desk, the store or the finisher.

It runs in a thread of its own. The main one is left to the learner, so that Ctrl-C stops training.
"""

import asyncio
import os
import secrets
import socket
import threading
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from pydantic import AfterValidator, BaseModel, Field, ValidationError, ValidationInfo
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from latentune.data.tables.cells import visible
from latentune.messages import LatentuneError
from latentune.ui.review.desk import MOST_LISTED, Desk
from latentune.ui.review.finishing import Finisher, Result
from latentune.ui.shared.pictures import picture_of
from latentune.ui.shared.sounds import mp3_of

PAGE = Path(__file__).with_name("page")
SHARED = Path(__file__).parents[1] / "shared"
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}  # Windows may have been told otherwise
PICTURE_SIDES = {"small": 192, "large": 768, "full": 2560}
LONGEST_NAME = 200
LONGEST_WAIT = 20.0
SECONDS_BETWEEN_LOOKS = 0.02
LARGEST_REQUEST = 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}
HOST = "127.0.0.1"
SECONDS_TO_STOP = 2


def _within_data(position: int, info: ValidationInfo) -> int:
    assert info.context
    if not 0 <= position < info.context["items"]:
        raise ValueError(f"there is no item {position}")
    return position


def _as_read_back(name: str) -> str:
    """A class's name must come back from the file as it went in."""
    if any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
        raise ValueError("a class's name cannot hold control characters")
    return visible(name)


Item = Annotated[int, AfterValidator(_within_data)]
Items = Annotated[list[Item], Field(min_length=1, max_length=MOST_LISTED)]
Name = Annotated[str, Field(max_length=LONGEST_NAME), AfterValidator(_as_read_back)]


class Nothing(BaseModel):
    pass


class Some(BaseModel):
    items: Items


class Labels(BaseModel):
    labels: Annotated[list[tuple[Name, Items]], Field(max_length=MOST_LISTED)]


class Renaming(BaseModel):
    old: str
    new: Annotated[Name, Field(min_length=1)]


class Drawing(BaseModel):
    count: Annotated[int, Field(ge=1, le=1000)]


class Cards(BaseModel):
    items: Annotated[list[Item], Field(max_length=500)]
    cells: Annotated[int, Field(ge=0, le=500)] = 8
    blind: bool = False


class Listing(BaseModel):
    view: Literal["unsure", "novel", "suspect", "skipped", "group", "class", "doubtful"]
    name: str = ""


class Finishing(BaseModel):
    result: Result


def application(desk: Desk, finisher: Finisher, token: str) -> Starlette:
    store = desk.store

    def question(path: str, kind: type[BaseModel], answer: Callable[[Any], Any]) -> Route:
        async def endpoint(request: Request) -> Response:
            asked = kind.model_validate_json(await request.body(), context={"items": len(desk.data)})
            return JSONResponse(await run_in_threadpool(answer, asked))

        return Route(path, endpoint, methods=["POST"])

    def change(path: str, kind: type[BaseModel], make: Callable[[Any], Any]) -> Route:
        def answer(asked: BaseModel) -> dict[str, Any]:
            touched = make(asked)
            desk.learner.wake()
            return {"touched": touched or [], "state": desk.state()}

        return question(path, kind, answer)

    def label(asked: Labels) -> None:
        store.label({position: name for name, positions in asked.labels for position in positions})

    def finish(asked: Finishing) -> dict[str, Any]:
        path = finisher.write(asked.result)
        return {"path": str(path), "command": finisher.command(asked.result, path), "isFile": path.is_file()}

    async def state(request: Request) -> Response:
        """Waits until there is something newer than the version that the page has."""
        deadline = time.monotonic() + LONGEST_WAIT
        while desk.version == request.query_params.get("after") and time.monotonic() < deadline:
            if desk.is_closed:
                raise HTTPException(503)
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        return JSONResponse(await run_in_threadpool(desk.state))

    def picture(request: Request) -> Response:
        position, size = request.path_params["item"], request.path_params["size"]
        if not desk.has_images or position >= len(desk.data) or size not in PICTURE_SIDES:
            raise HTTPException(404)
        content = picture_of(desk.data, position, PICTURE_SIDES[size])
        return Response(content, headers={"Cache-Control": "private, max-age=3600"}, media_type="image/webp")

    def sound(request: Request) -> Response:
        position = request.path_params["item"]
        if desk.sounds is None or position >= len(desk.data):
            raise HTTPException(404)
        content = mp3_of(desk.sounds.file(desk.data.rows[position]))
        return Response(content, headers={"Cache-Control": "private, max-age=3600"}, media_type="audio/mpeg")

    def download(request: Request) -> Response:
        path = finisher.written.get(request.path_params["result"])
        if not (path and path.is_file()):
            raise HTTPException(404)
        return FileResponse(path, filename=path.name)

    files = [*PAGE.iterdir(), *SHARED.iterdir()]
    routes = [
        _file("/", PAGE / "index.html"),
        *(_file(f"/{file.parent.name}/{file.name}", file) for file in files if file.suffix in MEDIA_TYPES),
        Route("/state", state),
        Route("/picture/{item:int}/{size}", picture),
        Route("/sound/{item:int}", sound),
        Route("/download/{result}", download),
        question("/cards", Cards, lambda asked: desk.cards(asked.items, asked.cells, asked.blind)),
        question("/listing", Listing, lambda asked: desk.listing(asked.view, asked.name)),
        question("/alike", Some, lambda asked: desk.alike(asked.items)),
        question("/map", Nothing, lambda _: desk.map()),
        question("/finish", Finishing, finish),
        change("/label", Labels, label),
        change("/skip", Some, lambda asked: store.skip(asked.items)),
        change("/rename", Renaming, lambda asked: store.rename(asked.old, asked.new)),
        change("/check", Drawing, lambda asked: desk.start_check(asked.count)),
        change("/undo", Nothing, lambda _: store.undo()),
    ]
    handlers = {ValidationError: _refusal, LatentuneError: _refusal}
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)


def _file(path: str, file: Path) -> Route:
    return Route(path, lambda _: FileResponse(file, media_type=MEDIA_TYPES.get(file.suffix, "text/html")))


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
    app = Guard(application(desk, finisher, token), token, port)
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
