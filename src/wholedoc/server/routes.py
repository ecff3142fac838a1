"""The API and the page."""

import asyncio
import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.spec import Task
from wholedoc.core.tasks import corpus_for, document_for
from wholedoc.data.files import ending_of
from wholedoc.data.formats.extraction import Extract, extract
from wholedoc.data.isolation import isolated
from wholedoc.models.trained import TrainedModel
from wholedoc.report.highlights import Highlighted, highlighted
from wholedoc.report.pages import template
from wholedoc.server.batching import Batcher, Work
from wholedoc.server.gate import MOST_BYTES, Gate
from wholedoc.server.schema import Explained, Predicted, Texts
from wholedoc.workflows.explain import explain

MOST_TEXTS, MOST_SCORES = 10_000, 2_000_000  # in a request

_PARSERS = 2
_FORM = 'Send JSON such as {"texts": ["A text", "Another"]}, with the header Content-Type: application/json.'
_NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def application(trained: TrainedModel, key: str | None, queue: int, hosts: Collection[str] | None) -> FastAPI:
    task, batcher, parsers = trained.spec.task, Batcher(trained.spec.task), asyncio.Semaphore(_PARSERS)
    most = min(MOST_TEXTS, MOST_SCORES // len(trained.labels))
    app = FastAPIOffline(  # whose page of documentation loads nothing from elsewhere
        title="wholedoc",
        version=version("wholedoc"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=batcher.running,
        max_body_size=MOST_BYTES,
        telemetry=_NO_TELEMETRY,
        exception_handlers={InputError: _mistake, RequestValidationError: _mistake},
    )
    app.add_middleware(Gate, key, queue, hosts)
    keyed = [Security(HTTPBearer(auto_error=False))] if key else []  # for the documentation. The gate checks it

    def predictions(corpus: Corpus) -> Iterable[dict[str, Any]]:
        return trained.predict(corpus).records()

    def explanations(corpus: Corpus) -> Iterable[dict[str, Any]]:
        return explain(trained, corpus).records()

    def highlights(corpus: Corpus) -> Iterable[Highlighted]:
        return highlighted(explain(trained, corpus))

    async def answer(work: Work, texts: list[Any], request: Request) -> Response:
        if len(texts) > most:
            raise HTTPException(413, f"There are {len(texts):,} texts, and the limit is {most:,}. Send fewer at once.")
        documents = corpus_for(task, texts).documents
        if task == "segments" and sum(len(d.boundaries) + 1 for d in documents) * len(trained.labels) > MOST_SCORES:
            raise HTTPException(413, f"The answer would have over {MOST_SCORES:,} scores. Send fewer segments at once.")
        results = await batcher.results(work, documents, request.is_disconnected)
        return Response(json.dumps({"results": results}), media_type="application/json")

    @app.post("/predict", response_model=Predicted, dependencies=keyed)
    async def predict(body: Texts, request: Request) -> Response:
        """A prediction for each text, in order."""
        return await answer(predictions, body.texts, request)

    @app.post("/explain", response_model=Explained, dependencies=keyed, name="explain")
    async def explain_texts(body: Texts, request: Request) -> Response:
        """The same, with the passages that each label rests on."""
        return await answer(explanations, body.texts, request)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """It answers at once, however busy the model is."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(template("server.html").render(model=trained, needs_key=bool(key)))

    @app.get("/page.js", include_in_schema=False)
    async def script() -> Response:
        return Response(template("page.js").render(), media_type="text/javascript")

    @app.post("/view", include_in_schema=False)
    async def view(request: Request, name: str = "", asked: str = "") -> Response:
        """The page's result, for a pasted text or for the file of that name."""
        content = await request.body()
        async with parsers:
            found = await asyncio.to_thread(_read, content, name)
        shown = await batcher.results(highlights, [_document(found, task, asked)], request.is_disconnected)
        html = (template("view.html").render(document=one._replace(id=name), unread=found.unread) for one in shown)
        return HTMLResponse("".join(html).encode(errors="replace"))

    return app


def _read(content: bytes, name: str) -> Extract:
    if not name:
        return Extract(content.decode(errors="replace"))
    (found,) = isolated(extract, [(content, ending_of(name)[0])])
    if isinstance(found, InputError):
        raise InputError(f"{name} was not read. {found}")
    return found


def _document(found: Extract, task: Task, asked: str) -> Document:
    document = Document(found.text, pages=found.pages, partial=bool(found.unread))
    if task == "segments":
        return Document.from_segments([line for line in found.text.splitlines() if line.strip()])
    if task == "choice":
        question, *options = asked.splitlines() or [""]
        return document_for(task, replace(document, query=question, options=tuple(filter(str.strip, options))))
    return document_for(task, replace(document, query=asked.strip())) if task == "pair" else document


async def _mistake(_: Request, error: Exception) -> Response:
    """In a sentence. FastAPI's own answer would repeat all that was sent."""
    reason = str(error) if isinstance(error, InputError) else _FORM
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        reason = f"{first['msg']}, at {'.'.join(map(str, first['loc'][:3]))}. {reason}"
    return JSONResponse({"detail": reason.encode(errors="replace").decode()}, 422)
