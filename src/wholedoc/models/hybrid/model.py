"""A frozen encoder, and what scores a document from its words and its segments' vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import sparse
from torch import Tensor

from wholedoc.core.arrays import Floats
from wholedoc.core.document import Document
from wholedoc.core.folder import write_arrays
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec
from wholedoc.models import neural
from wholedoc.models.encoding import OnEncoder, encoder_spec
from wholedoc.models.gate import Gate
from wholedoc.models.hybrid.evidence import Evidence
from wholedoc.models.linear.model import LinearModel, gate_of
from wholedoc.models.ridge import Inputs, Ridge, as_logits
from wholedoc.nn.graph import unit


@dataclass(frozen=True)
class VectorScorer:
    """The two learners that see the encoder's vectors."""

    centre: Tensor  # of the documents' vectors
    ridge: Ridge
    evidence: Evidence
    multi_label: bool
    gated: bool

    def __call__(self, features: sparse.csr_array, vectors: Tensor, segments: Sequence[Tensor]) -> Floats:
        """[2, documents, labels]"""
        scores = self.ridge.scores_of(Inputs(features, unit(vectors - self.centre)))
        return self.finished(scores, self.evidence(segments)).numpy()

    def finished(self, of_ridge: Tensor, of_evidence: Tensor) -> Tensor:
        logits = torch.stack([as_logits(of_ridge, self.multi_label), of_evidence])
        return Gate().scores(logits, torch) if self.gated else logits


@dataclass(frozen=True)
class HybridModel(OnEncoder):
    svms: LinearModel  # on the same TF-IDF as the ridge
    of_vectors: VectorScorer
    shares: Floats  # of the SVMs, the ridge and the evidence

    contents = (
        f"the encoder, whose licence applies; {LinearModel.contents}; "
        "and dense vectors of training documents, which show what each is about"
    )

    def scores(self, documents: Sequence[Document]) -> Floats:
        return self.encoder.read_with(self._scores, documents).numpy()

    def _scores(self, documents: Sequence[Document], segments: Sequence[Tensor]) -> Tensor:
        features = self.svms.tfidf([document.text for document in documents])
        each = self.svms.scores_of(features), *self.of_vectors(features, self.encoder.pooled(segments), segments)
        return torch.from_numpy(np.tensordot(self.shares, each, 1))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        self.of_vectors.ridge.save(folder)
        own = {"svm_weights": self.svms.weights, "svm_bias": self.svms.bias, "shares": self.shares}
        of_vectors = vars(self.of_vectors.evidence) | {"mean_document": self.of_vectors.centre}
        write_arrays(folder / "hybrid.safetensors", own | of_vectors)


def load(folder: Path, spec: Spec, labels: Labels) -> HybridModel:
    arrays, ridge = load_file(folder / "hybrid.safetensors"), Ridge.load(folder)
    weights, bias, shares = (arrays.pop(name).numpy() for name in ("svm_weights", "svm_bias", "shares"))
    centre, gate = arrays.pop("mean_document"), gate_of(bias, labels)
    of_vectors = VectorScorer(centre, ridge, Evidence(**arrays), labels.multi_label, gated=bool(gate))
    encoder = neural.load(folder, encoder_spec(spec), labels)
    return HybridModel(encoder, LinearModel(ridge.tfidf, weights, bias, gate), of_vectors, shares)
