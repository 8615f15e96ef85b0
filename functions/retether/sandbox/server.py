"""Serves the gateway over HTTP, on loopback only."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from threading import Thread
from typing import Any
from xml.sax.saxutils import escape

from moto.core.request import Request
from werkzeug.serving import WSGIRequestHandler, make_server

from retether.errors import RetetherError
from retether.sandbox.calls import Fault
from retether.sandbox.gateway import Gateway
from retether.sandbox.wire import Reply

HOST = "127.0.0.1"


class _Request(Request):
    from_wsgi_server = True


class _Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def send_response(self, code: int, message: str | None = None) -> None:
        """With no Date header of this machine's: the gateway gives the sandbox's own."""
        self.send_response_only(code, message)

    def log_request(self, *_: Any) -> None:
        """The gateway keeps the record."""


@contextmanager
def serving(gateway: Gateway, port: int) -> Iterator[str]:
    """Yields the endpoint's URL."""

    def application(environ: Any, start_response: Any) -> Iterable[bytes]:
        try:
            status, headers, body = gateway.handle(_Request(environ))
        except Fault as fault:
            status, headers, body = _unrouted(fault)
        if environ["REQUEST_METHOD"] != "HEAD":
            headers = headers | {"content-length": str(len(body))}
        start_response(f"{status} {HTTPStatus(status).phrase}", list(headers.items()))
        return [body]

    # Bound here, because werkzeug exits the process when it cannot bind.
    try:
        listener = socket.create_server((HOST, port), backlog=128)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise RetetherError(
            f"Port {port} cannot be used ({reason}): choose another with --port."
        ) from error
    with listener:
        server = make_server(
            HOST, port, application, threaded=True, request_handler=_Handler, fd=listener.fileno()
        )
        thread = Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}"
        finally:
            server.shutdown()
            thread.join()


def _unrouted(fault: Fault) -> Reply:
    """An error for a request whose protocol is unknown."""
    error = f"<Error><Code>{fault.code}</Code><Message>{escape(fault.message)}</Message></Error>"
    body = f"<ErrorResponse>{error}</ErrorResponse>"
    return Reply(fault.status, {"content-type": "text/xml"}, body.encode())
