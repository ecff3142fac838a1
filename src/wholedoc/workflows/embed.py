"""Vectors for documents or for their segments, from any model that has an encoder."""

from dataclasses import replace

import numpy as np

from wholedoc.core.arrays import Floats
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.embeddings import Embeddings
from wholedoc.core.errors import InputError
from wholedoc.core.progress import log
from wholedoc.models import Model, within_cap
from wholedoc.models.blend import Blend
from wholedoc.models.encoding import OnEncoder
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.trained import TrainedModel


def embed(trained: TrainedModel, corpus: Corpus, segments: bool = False) -> Embeddings:
    """Of the texts alone, whatever is asked about them. The caller's own segments get one vector each."""
    if (model := _encoder(trained.model)) is None:
        advice = "Train with --model hat, and use the model itself rather than an export."
        raise InputError(f"This {trained.spec.model} model has no encoder to give vectors. {advice}")
    documents = [Document(d.text, d.boundaries) for d in within_cap(corpus, model.reader, trained.spec).documents]
    if segments:
        return _of_segments(model, replace(corpus, documents=documents))
    if empty := sum(document.is_empty for document in documents):
        log.warning(f"{empty:,} of the documents have no text, and get vectors of zeros.")
    vectors = model.vectors(documents).numpy() if documents else np.zeros((0, 2 * model.network.encoder.width))
    return Embeddings(corpus.ids, _unit(vectors, documents))


def _encoder(model: Model) -> NeuralModel | None:
    """A blend's is that of its last member to have one, which is the largest or the tuned one."""
    if isinstance(model, Blend):
        return next(filter(None, (_encoder(member.model) for member in reversed(model.members))), None)
    return model.encoder if isinstance(model, OnEncoder) else model if isinstance(model, NeuralModel) else None


def _of_segments(model: NeuralModel, corpus: Corpus) -> Embeddings:
    documents, reader = corpus.documents, model.reader
    own = [reader.per_part or (bool(document.boundaries) and reader.cut != "first") for document in documents]
    spans = [d.parts if mine else reader([d])[0].spans.tolist() for d, mine in zip(documents, own, strict=True)]
    owners = [row for row, some in enumerate(spans) for _ in some]
    vectors = np.zeros((len(owners), model.network.encoder.width), np.float32)
    for per_part in set(own):
        some = [document for document, mine in zip(documents, own, strict=True) if mine == per_part]
        vectors[np.array(own)[owners] == per_part] = model.segment_vectors(some, per_part).numpy()
    flat = np.array([span for some in spans for span in some], dtype=int).reshape(-1, 2)
    texts = [Document(documents[row].text[start:end]) for row, (start, end) in zip(owners, flat, strict=True)]
    return Embeddings([corpus.ids[row] for row in owners], _unit(vectors, texts), flat)


def _unit(vectors: Floats, texts: list[Document]) -> Floats:
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    vectors[np.array([text.is_empty for text in texts], dtype=bool)] = 0
    return vectors
