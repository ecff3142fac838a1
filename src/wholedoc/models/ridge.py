"""Kernel ridge regression on TF-IDF and dense vectors together, in time and memory that grow linearly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.numpy import load_file
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.folder import read_json, write_arrays, write_json
from wholedoc.nn.graph import unit
from wholedoc.text.ngrams import Tfidf

LANDMARKS = 4096

_PENALTY = 0.15
_JITTER = 1e-3  # copies among the landmarks would leave their kernel singular
_MARGIN = 3  # targets are this far either side of zero, so that a score is roughly a logit before calibration
_BEND = 20
_TOLERANCE = 1e-2
_ROWS_AT_ONCE = 4096


class Mix(NamedTuple):
    graph: float  # the share of the graph's vector in the fused one
    vectors: float  # the weight of the fused vectors' kernel, where TF-IDF's has one


class Inputs(NamedTuple):
    tfidf: sparse.csr_array
    own: Tensor
    spread: Tensor | None = None  # from a graph

    def select(self, rows: Ints | slice) -> Inputs:
        whole = isinstance(rows, slice) and rows == slice(len(self.own))  # which scipy would copy
        return self if whole else Inputs(*(part[rows] for part in self if part is not None))

    def fused(self, graph_share: float, rows: Tensor | slice = slice(None)) -> Tensor:
        if self.spread is None:
            return self.own[rows]
        return torch.cat([(1 - graph_share) ** 0.5 * self.own[rows], graph_share**0.5 * unit(self.spread[rows])], dim=1)

    def fused_in_parts(self, graph_share: float) -> Iterator[Tensor]:
        return (self.fused(graph_share, rows) for rows in torch.arange(len(self.own)).split(_ROWS_AT_ONCE))


@dataclass(frozen=True)
class Ridge:
    """The vectors' kernel is exp(-squared distance), taken through a sample of the documents (Nyström's method)."""

    tfidf: Tfidf
    graph_share: float
    landmarks: Tensor  # [landmarks, fused width]
    of_landmarks: Tensor  # [landmarks, labels]
    of_ngrams: Tensor  # [features, labels]
    bias: Tensor

    @classmethod
    def fit(
        cls, tfidf: Tfidf, inputs: Inputs, truth: Bools, importance: Floats, mix: Mix, most: int = LANDMARKS
    ) -> Self:
        """`importance` is [documents, labels], or [documents, 1]. Where it is zero, the target is ignored."""
        landmarks = inputs.fused(mix.graph, torch.randperm(len(truth))[:most])
        root = torch.linalg.cholesky(_kernel(landmarks, landmarks) + _JITTER * torch.eye(len(landmarks)))
        whitening = torch.linalg.solve_triangular(root, mix.vectors**0.5 * torch.eye(len(root)), upper=False).T
        dense = torch.empty(len(truth), len(landmarks))  # its rows' dot products are the kernel
        for some, rows in zip(inputs.fused_in_parts(mix.graph), dense.split(_ROWS_AT_ONCE), strict=True):
            torch.mm(_kernel(some, landmarks), whitening, out=rows)
        dense -= (centre := dense.mean(0))

        targets = _MARGIN * (2 * truth.astype(np.float32) - 1)
        mean, taught = _mean(targets, importance), importance > 0
        penalties = (_PENALTY / np.where(taught, importance, 1)).astype(np.float32)
        duals = _centred(_solved(inputs.tfidf, dense, penalties, (targets - mean) * taught, taught), taught)
        of_dense, of_ngrams = dense.T @ torch.from_numpy(duals), inputs.tfidf.T @ duals
        fitted = inputs.tfidf @ of_ngrams + (dense @ of_dense).numpy()
        bias = torch.from_numpy(mean - _mean(fitted, taught)) - centre @ of_dense
        return cls(tfidf, mix.graph, landmarks, whitening @ of_dense, torch.from_numpy(of_ngrams), bias)

    def __call__(self, texts: Sequence[str], own: Tensor, spread: Tensor) -> Tensor:
        return self.scores_of(Inputs(self.tfidf(texts), own, spread))

    def save(self, folder: Path) -> None:
        write_json(folder / "words.json", self.tfidf.words)
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        write_arrays(folder / "ridge.safetensors", self.tfidf.arrays | own)

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / "ridge.safetensors")
        tfidf = Tfidf.of_arrays(read_json(folder / "words.json"), arrays)
        return cls(tfidf, float(arrays["graph_share"]), *(torch.from_numpy(arrays[f.name]) for f in fields(cls)[2:]))

    @cached_property
    def _exact(self) -> tuple[Tensor, Tensor]:
        """In fp64, since the landmarks' weights are large and cancel."""
        return self.landmarks.double(), self.of_landmarks.double()

    def scores_of(self, inputs: Inputs) -> Tensor:
        of_vectors = torch.cat([*map(self.of_vectors, inputs.fused_in_parts(self.graph_share))])
        return of_vectors + torch.from_numpy(inputs.tfidf @ self.of_ngrams.numpy())

    def of_vectors(self, fused: Tensor) -> Tensor:
        """The scores, but for the n-grams' part."""
        landmarks, weights = self._exact
        return (_kernel(fused.double(), landmarks) @ weights).float() + self.bias


def as_logits(scores: Tensor, multi_label: bool) -> Tensor:
    """A ridge estimates probabilities, which may stray past 0 and 1. They are bent back before their logarithm."""

    def log_bent(side: Tensor) -> Tensor:
        sharp = _BEND * (_MARGIN + side) / (2 * _MARGIN)
        return torch.where(sharp < -_BEND, sharp, F.softplus(sharp).log()) - math.log(_BEND)

    return log_bent(scores) - log_bent(-scores) if multi_label else log_bent(scores)


def _kernel(some: Tensor, others: Tensor) -> Tensor:
    return torch.addmm(-others.square().sum(1), some, others.T, alpha=2).sub_(some.square().sum(1)[:, None]).exp_()


def _mean(rows: Floats, weights: Floats | Bools) -> Floats:
    return ((rows * weights).sum(axis=0) / weights.sum(axis=0).clip(min=1e-6)).astype(np.float32)


def _centred(rows: Floats, taught: Bools) -> Floats:
    return (rows - _mean(rows, taught)) * taught


def _solved(tfidf: sparse.csr_array, dense: Tensor, penalties: Floats, targets: Floats, taught: Bools) -> Floats:
    """(K + diag(penalties))^-1 targets, by conjugate gradients, which never form the kernel K."""
    from scipy.sparse.linalg import LinearOperator, cg

    def times(flat: Floats) -> Floats:
        duals = flat.reshape(targets.shape)
        # Centred, or the words that all documents have would act as the bias, which boilerplate would then shift.
        centred = _centred(duals, taught)
        through_dense = (dense @ (dense.T @ torch.from_numpy(centred))).numpy()
        return (_centred(tfidf @ (tfidf.T @ centred) + through_dense, taught) + penalties * duals).ravel()

    # All labels are solved as one system, each scaled so that a rare one is solved as closely as a common one.
    sizes = np.linalg.norm(targets, axis=0).clip(min=1e-6)
    system = LinearOperator((targets.size, targets.size), times, dtype=np.float32)
    return cg(system, (targets / sizes).ravel(), rtol=_TOLERANCE)[0].reshape(targets.shape) * sizes
