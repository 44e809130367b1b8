"""Runs the server in a thread of its own. The main one is left to the learner, so that Ctrl-C stops training."""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from latentune.errors import LatentuneError
from latentune.ui.review.desk import Desk
from latentune.ui.review.finishing import Finisher
from latentune.ui.review.guard import Guard
from latentune.ui.review.server import application

HOST = "127.0.0.1"
SECONDS_TO_STOP = 2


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
