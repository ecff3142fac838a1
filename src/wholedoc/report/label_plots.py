"""The label graph as two pictures: its adjacency, and its label vectors before and after training."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.errors import InputError
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.progress import log
from wholedoc.data.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NAMED = 120  # with more labels than this, only evenly spaced ones are named

_FILES = "label_graph.npz", "adjacency.png", "label_vectors.png"
_LONGEST_NAME = 28


def write_label_graph(graph: LabelGraph, folder: Path, overwrite: bool = False) -> None:
    arrays, heat_map, vectors = paths = [folder / name for name in _FILES]
    if not overwrite and (taken := next((path for path in paths if path.exists()), None)):
        raise InputError(f"{taken} exists. Choose another folder, or replace it with --overwrite.")
    with replacing(arrays, binary=True) as stream:
        np.savez(stream, allow_pickle=False, names=graph.names, **graph.arrays)
    log.info(f"Wrote {arrays}.")
    for path, plot in (heat_map, plot_adjacency), (vectors, plot_label_vectors):
        with replacing(path, binary=True) as stream:
            plot(graph).savefig(stream, format="png")
        log.info(f"Wrote {path}.")


def plot_adjacency(graph: LabelGraph) -> Figure:
    """A heat map, with labels whose learned vectors are alike side by side."""
    order = _alike_together(graph.after)
    adjacency, named = graph.adjacency[np.ix_(order, order)], _named(len(order))
    side = max(5, 2.5 + 0.11 * len(named))
    figure = _figure(side + 1, side)
    axes = figure.subplots()
    # Scaled to the links between different labels: the diagonal would outshine them.
    limit = float(np.abs(adjacency[~np.eye(len(order), dtype=bool)]).max(initial=1e-6))
    image = axes.imshow(adjacency, cmap="RdBu_r", vmin=-limit, vmax=limit)
    names, style = [_short(graph.names[label]) for label in order[named]], _style(len(named))
    axes.set_xticks(named, names, rotation=90, **style)
    axes.set_yticks(named, names, **style)
    axes.set_title("Learned adjacency: what the row's label takes from the column's")
    figure.colorbar(image, shrink=0.6, extend="max")
    return figure


def plot_label_vectors(graph: LabelGraph) -> Figure:
    """Each label's place among the others, flattened to two dimensions."""
    figure, named = _figure(16, 8), _named(len(graph.names))
    panels = {"Before training: from names or descriptions": graph.before, "After training": graph.after}
    for axes, (title, vectors) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        points = _flattened(vectors)
        axes.scatter(*points.T, s=12)
        for label in named:
            name = _short(graph.names[label])
            axes.annotate(name, points[label], (3, 2), textcoords="offset points", **_style(len(named)))
        axes.set(title=title, xticks=[], yticks=[], xmargin=0.1)
    return figure


def _figure(width: float, height: float) -> Figure:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise InputError("Plots need matplotlib, which comes with wholedoc's `all` extra.") from error
    return Figure((width, height), dpi=130, layout="constrained")


def _style(count: int) -> dict[str, Any]:
    return {"fontsize": 7 if count > 30 else 10, "parse_math": False}  # a label's $ is not the start of a formula


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _named(count: int) -> Ints:
    return np.arange(0, count, -(-count // MOST_NAMED))


def _directions(vectors: Floats) -> Floats:
    centred = vectors - vectors.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)


def _alike_together(vectors: Floats) -> Ints:
    from scipy.cluster.hierarchy import leaves_list, linkage

    return leaves_list(linkage(_directions(vectors), "ward")) if len(vectors) > 1 else np.arange(1)


def _flattened(vectors: Floats) -> Floats:
    """t-SNE keeps neighbours together. For a handful of labels, the two principal axes are truer."""
    from sklearn.manifold import TSNE

    directions = _directions(vectors)
    if len(vectors) > 20:
        return TSNE(perplexity=10, random_state=0).fit_transform(directions)
    axes, lengths, _ = np.linalg.svd(directions, full_matrices=False)
    return np.pad(axes * lengths, ((0, 0), (0, 1)))[:, :2]
