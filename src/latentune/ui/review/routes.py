"""What the page may ask for. Each route checks its request, and passes it to the desk, the store or the finisher."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from latentune.ui.review import requests
from latentune.ui.review.desk import Desk
from latentune.ui.review.finding import Query
from latentune.ui.review.finishing import Finisher
from latentune.ui.review.saving.work import Work
from latentune.ui.shared.pictures import picture_of
from latentune.ui.shared.sounds import mp3_of

PAGE = Path(__file__).with_name("page")
SHARED = Path(__file__).parents[1] / "shared"
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}  # Windows may have been told otherwise
PICTURE_SIDES = {"small": 192, "large": 768, "full": 2560}
KEPT = {"Cache-Control": "private, max-age=3600"}
LONGEST_WAIT = 20.0
SECONDS_BETWEEN_LOOKS = 0.02


def routes_for(desk: Desk, finisher: Finisher) -> list[Route]:
    return [*_files(desk), *_media(desk, finisher), *_questions(desk, finisher), *_changes(desk)]


def _posted(desk: Desk, path: str, kind: type[BaseModel], answer: Callable[[Any], Any]) -> Route:
    def answered(body: bytes) -> Response:
        return JSONResponse(answer(kind.model_validate_json(body, context={"items": len(desk.data)})))

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(answered, await request.body())

    return Route(path, endpoint, methods=["POST"])


def _files(desk: Desk) -> list[Route]:
    """The scripts for the labels' own target are served as `page/target/`."""
    folders = {"page": PAGE, "page/target": PAGE / desk.store.work.target.scripts, "shared": SHARED}
    files = {f"/{name}/{file.name}": file for name, folder in folders.items() for file in folder.iterdir()}

    def route(path: str, file: Path) -> Route:
        return Route(path, lambda _: FileResponse(file, media_type=MEDIA_TYPES.get(file.suffix, "text/html")))

    return [route("/", PAGE / "index.html"), *(route(*each) for each in files.items() if each[1].suffix in MEDIA_TYPES)]


def _media(desk: Desk, finisher: Finisher) -> list[Route]:
    def picture(request: Request) -> Response:
        position, size = request.path_params["item"], request.path_params["size"]
        if not desk.has_images or position >= len(desk.data) or size not in PICTURE_SIDES:
            raise HTTPException(404)
        return Response(picture_of(desk.data, position, PICTURE_SIDES[size]), headers=KEPT, media_type="image/webp")

    def sound(request: Request) -> Response:
        position = request.path_params["item"]
        if desk.sounds is None or position >= len(desk.data):
            raise HTTPException(404)
        return Response(mp3_of(desk.sounds.file(desk.data.rows[position])), headers=KEPT, media_type="audio/mpeg")

    def download(request: Request) -> Response:
        path = finisher.written.get(request.path_params["result"])
        if not (path and path.is_file()):
            raise HTTPException(404)
        return FileResponse(path, filename=path.name)

    return [
        Route("/picture/{item:int}/{size}", picture),
        Route("/sound/{item:int}", sound),
        Route("/download/{result}", download),
    ]


def _questions(desk: Desk, finisher: Finisher) -> list[Route]:
    async def state(request: Request) -> Response:
        """Waits until there is something newer than the version that the page has."""
        deadline = time.monotonic() + LONGEST_WAIT
        while desk.version == request.query_params.get("after") and time.monotonic() < deadline:
            if desk.is_closed:
                raise HTTPException(503)
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        return JSONResponse(await run_in_threadpool(desk.state))

    def finish(asked: requests.Finishing) -> dict[str, Any]:
        path, notices = finisher.write(asked.result, asked.by)
        command = finisher.command(asked.result, path, asked.by)
        return {"path": str(path), "command": command, "isFile": path.is_file(), "notices": notices}

    questions: dict[str, tuple[type[BaseModel], Callable[[Any], Any]]] = {
        "/about": (requests.Nothing, lambda _: desk.about()),
        "/cards": (requests.Cards, lambda asked: desk.cards(asked.items, asked.cells, asked.blind, asked.duplicates)),
        "/find": (Query, lambda asked: desk.finder.find(desk.standing, asked)),
        "/alike": (requests.Some, lambda asked: desk.likeness.alike(asked.items)),
        "/map": (requests.Nothing, lambda _: desk.likeness.map(desk.standing)),
        "/missing": (requests.Nothing, lambda _: desk.missing()),
        "/shares": (requests.Grouping, lambda asked: finisher.shares(asked.by).to_numpy(object).tolist()),
        "/finish": (requests.Finishing, finish),
    }
    return [Route("/state", state), *(_posted(desk, path, *each) for path, each in questions.items())]


def _changes(desk: Desk) -> list[Route]:
    """Each answers with the new state."""
    store = desk.store

    def reply(**outcome: list[int]) -> dict[str, Any]:
        desk.learner.wake()
        return {"state": desk.state(), **outcome}

    def label(asked: requests.Labels) -> dict[str, Any]:
        """Says which items `kept` another label, and which were left alone for being `checked`."""

        def edit(work: Work) -> Work:
            return (work.answered if asked.blind else work.labelled)(asked.by_position(work), set(asked.replace))

        work = store.change(edit, asked.tag)
        others = [at for at, wanted in asked.by_position(work).items() if work[at].label != wanted]
        checked = {at for at in others if work[at].was_checked and not asked.blind}
        return reply(kept=[at for at in others if at not in checked], checked=sorted(checked))

    def editing(edit: Callable[[Work, Any], Work]) -> Callable[[Any], dict[str, Any]]:
        def answer(asked: requests.Change) -> dict[str, Any]:
            store.change(lambda work: edit(work, asked), asked.tag)
            return reply()

        return answer

    edits: dict[str, tuple[type[BaseModel], Callable[[Work, Any], Work]]] = {
        "/skip": (requests.Skipping, lambda work, asked: work.skipped(asked.items, asked.blind)),
        "/flag": (requests.Flagging, lambda work, asked: work.marked(asked.items, is_flagged=asked.is_flagged)),
        "/note": (requests.Noting, lambda work, asked: work.marked(asked.items, note=asked.note)),
        "/rename": (requests.Renaming, lambda work, asked: work.renamed(asked.name_in(work), asked.new)),
        "/describe": (requests.Describing, lambda work, asked: work.described(asked.name_in(work), asked.description)),
        "/draw": (requests.Drawing, lambda work, asked: work.with_more_drawn(asked.count, store.seed)),
        "/stop-check": (requests.Change, lambda work, _: work.with_check_stopped()),
        "/end-check": (requests.Change, lambda work, _: work.without_check()),
        "/restore": (requests.Change, lambda work, _: work.restored(store.namesakes())),
    }
    return [
        _posted(desk, "/label", requests.Labels, label),
        _posted(desk, "/undo", requests.Change, lambda asked: reply(touched=store.undo(asked.tag))),
        *(_posted(desk, path, kind, editing(edit)) for path, (kind, edit) in edits.items()),
    ]
