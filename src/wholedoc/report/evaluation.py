"""The report of `evaluate`: a diagnosis, laid out as tables and charts."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats
from wholedoc.report.highlights import highlighted
from wholedoc.report.pages import write_page
from wholedoc.workflows.diagnosis import LINEAR, MAJORITY, MODEL, Diagnosis
from wholedoc.workflows.evaluate import Evaluation

_MOST_IN_GRID = 20  # labels
_MOST_PAIRS = 15
_POINTS = 200
_QUARTERS = [(share, f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)]


class Chart(NamedTuple):
    x_ticks: Sequence[tuple[float, str]]  # x runs from 0 to 1
    lines: dict[str, list[tuple[float, float]]]
    floor: float = 0  # y runs from it to 1
    dots: Sequence[tuple[float, float, float, str]] = ()  # with a radius, and words for the pointer


class Grid(NamedTuple):
    """The strongest links in a matrix of labels by labels, however large it is."""

    pairs: list[tuple[str, str, float]]
    names: list[str]  # of the labels that have the most
    cells: list[list[float]]  # among those
    most: float


def write_report(evaluation: Evaluation, path: Path) -> None:
    diagnosis, model, figures = Diagnosis(evaluation), evaluation.model, evaluation.figures
    graph, (errors, truths) = getattr(model.model, "label_graph", None), diagnosis.worst_errors()
    write_page(
        path,
        "evaluation.html",
        model=model,
        figures=figures,
        scores={name: diagnosis.estimates(name) for name in diagnosis.answers},
        linear_f1=model.baseline and dict(zip(figures["per_label"], diagnosis.tally(LINEAR).f1, strict=True)),
        confusions=_grid(diagnosis.confusions(), evaluation.corpus.labels.names),
        calibration=_calibration(diagnosis),
        lengths=_by_length(diagnosis),
        coverage=_coverage(diagnosis),
        errors=[*zip(highlighted(errors), truths, strict=True)],
        label_graph=graph and _grid(graph.adjacency * ~np.eye(len(graph.names), dtype=bool), graph.names),
    )


def _calibration(diagnosis: Diagnosis) -> Chart:
    bins = [*zip(*diagnosis.calibration(), strict=True)]
    dots = [(x, y, 2 + np.log10(count), f"{count:,} at {x:.0%}: {y:.0%} right") for count, x, y in bins]
    return Chart(_QUARTERS, {MODEL: [(x, y) for _, x, y in bins], "Ideal": [(0, 0), (1, 1)]}, dots=dots)


def _by_length(diagnosis: Diagnosis) -> Chart:
    bands = diagnosis.length_bands()
    places = [(band + 0.5) / len(bands) for band in range(len(bands))]
    lines = {
        name: [(x, diagnosis.tally(name, rows).micro_f1) for x, rows in zip(places, bands.values(), strict=True)]
        for name in diagnosis.answers
        if name != MAJORITY
    }
    dots = [(x, y, 3, f"{y:.3f} on {rows.sum():,}") for (x, y), rows in zip(lines[MODEL], bands.values(), strict=True)]
    ticks = [(x, f"{end:,}") for x, end in zip(places, bands, strict=True)]
    return Chart(ticks, lines, _floor([y for line in lines.values() for _, y in line]), dots)


def _coverage(diagnosis: Diagnosis) -> Chart:
    shares, precisions = diagnosis.coverage()
    some = np.unique(np.linspace(0, len(shares) - 1, _POINTS + 1)[1:].astype(int))
    lines, figures = {MODEL: [*zip(shares[some], precisions[some], strict=True)]}, diagnosis.evaluation.figures
    dots = []
    if target := figures.get("target_precision"):
        lines["Target"] = [(0, target), (1, target)]
    if figures.get("automated"):
        dots = [(figures["automated"], figures["automated_precision"], 5.0, "What the review queue lets through")]
    return Chart(_QUARTERS, lines, _floor([point[1] for point in chain(*lines.values(), dots)]), dots)


def _floor(values: Sequence[float]) -> float:
    """A multiple of a fifth, so that the axis has round quarters."""
    return min(np.floor(5 * min(values)) / 5, 0.8)


def _grid(matrix: Floats | sparse.csr_array, names: list[str]) -> Grid:
    links = sparse.coo_array(matrix)
    strongest, sizes = np.argsort(-np.abs(links.data), kind="stable")[:_MOST_PAIRS], abs(links)
    pairs = [(names[links.row[n]], names[links.col[n]], links.data[n].item()) for n in strongest]
    involved = sizes.sum(axis=0) + sizes.sum(axis=1)
    shown = np.sort(np.argsort(-involved, kind="stable")[: min(np.count_nonzero(involved) or 1, _MOST_IN_GRID)])
    cells = links.tocsr()[shown][:, shown].toarray()
    return Grid(pairs, [names[n] for n in shown], cells.tolist(), np.abs(cells).max() or 1)
