"""TF-IDF, a matrix of weights, and how its margins become the labels' scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy import sparse

from wholedoc.core.arrays import Floats
from wholedoc.core.document import Document
from wholedoc.core.folder import read_json, write_arrays, write_json
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec
from wholedoc.models.gate import Gate
from wholedoc.models.linear.chain import Chain
from wholedoc.models.linear.tree import Tree
from wholedoc.text.ngrams import Tfidf, end_of_first

_DOCUMENTS_AT_ONCE = 1000
_SPARSE = "data", "indices", "indptr"

GATE = Gate(slope=4)  # about what calibration makes of an SVM's margins


class WordReader:
    def ends_of_first(self, count: int, documents: Sequence[Document]) -> list[int]:
        return [end_of_first(count, document.text) for document in documents]


@dataclass(frozen=True)
class LinearModel:
    tfidf: Tfidf
    weights: Floats | sparse.csr_array  # [features, labels], and a column more for a gate or for each group of a tree
    bias: Floats
    head: Chain | Tree | Gate | None = None

    reader = WordReader()
    contents = (
        "the words of the training text, the word pairs that two or more documents share, "
        "how common each is, and a weight for each under each label"
    )

    def scores(self, documents: Sequence[Document]) -> Floats:
        texts = [document.text for document in documents]
        groups = (texts[first : first + _DOCUMENTS_AT_ONCE] for first in range(0, len(texts), _DOCUMENTS_AT_ONCE))
        return np.concatenate([self.scores_of(self.tfidf(group)) for group in groups])

    def scores_of(self, features: sparse.csr_array) -> Floats:
        products = features @ self.weights
        margins = (products.toarray() if sparse.issparse(products) else products) + self.bias
        return self.head.scores(margins) if self.head else margins

    def with_dense_weights(self) -> LinearModel:
        return self if isinstance(self.weights, np.ndarray) else replace(self, weights=self.weights.toarray())

    def save(self, folder: Path) -> None:
        write_json(folder / "words.json", self.tfidf.words)
        dense = isinstance(self.weights, np.ndarray)
        weights = {"weights": self.weights} if dense else {name: getattr(self.weights, name) for name in _SPARSE}
        arrays = self.tfidf.arrays | weights | {"bias": self.bias}
        write_arrays(folder / "model.safetensors", arrays | (vars(self.head) if isinstance(self.head, Chain) else {}))


def load(folder: Path, spec: Spec, labels: Labels) -> LinearModel:
    arrays = load_file(folder / "model.safetensors")
    tfidf = Tfidf.of_arrays(read_json(folder / "words.json"), arrays)
    chain = Chain(arrays["order"], arrays["links"]) if spec.head == "chain" else None
    tree = Tree.of(spec.label_tree, labels.names) if spec.label_tree else None
    if (weights := arrays.get("weights")) is None:
        weights = matrix = sparse.csr_array(tuple(arrays[name] for name in _SPARSE), (len(tfidf.keys), len(labels)))
        matrix.check_format()  # scipy's products trust the indices
    return LinearModel(tfidf, weights, arrays["bias"], chain or tree or gate_of(arrays["bias"], labels))


def gate_of(bias: Floats, labels: Labels) -> Gate | None:
    return GATE if len(bias) > len(labels) else None
