"""The HTTP server: a gate that turns requests away, routes, and one thread that runs the model on merged requests."""

import ipaddress
import logging
import signal
import socket

import uvicorn

from wholedoc.core.errors import InputError
from wholedoc.core.progress import log, saying_only
from wholedoc.models.trained import TrainedModel
from wholedoc.server.routes import application

_BACKLOG = 2048


def serve(trained: TrainedModel, host: str, port: int, key: str | None, queue: int) -> None:
    """Until Ctrl-C or SIGTERM, after which the requests that it has taken are still answered."""
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not (local := ipaddress.ip_address(address).is_loopback) and not key:
            log.warning("Anyone who can reach this machine can use the model. Set WHOLEDOC_API_KEY to prevent that.")
        app = application(trained, key, queue, hosts={host, address, "localhost"} if local and not key else None)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))
        for stop in signal.SIGINT, signal.SIGTERM:  # uvicorn raises them again once it is done, which would kill
            signal.signal(stop, server.handle_exit)
        log.info(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}. Ctrl-C stops it.")
        with saying_only(logging.ERROR):
            server.run([listener])


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host or "127.0.0.1", port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} of {host} cannot be used ({error}). Give another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for its headers
    return listener
