"""Results as tables for a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wholedoc.core.errors import listing
from wholedoc.core.progress import duration

if TYPE_CHECKING:
    from wholedoc.core.evidence import Explanations
    from wholedoc.core.findings import Findings
    from wholedoc.core.predictions import Predictions
    from wholedoc.workflows.compare import Comparison

_CONTEXT = 60  # characters on each side of a passage
_MOST_FINDINGS = 20  # of each kind
_ENDS = 15  # of a long list of labels: the commonest, and the rarest
_OVERALL = {
    "accuracy": "accuracy",
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
    "precision": "precision",
    "recall": "recall",
    "ece": "calibration error",
}


def print_predictions(predictions: Predictions) -> None:
    rows = []
    for row, identifier in enumerate(predictions.ids):
        columns = predictions.chosen[row].nonzero()[0]
        names = ", ".join(predictions.labels.names[column] for column in columns) or "(none)"
        if predictions.empty[row]:
            names += " (no text)"
        if predictions.review is not None and predictions.review[row]:
            names += " (review)"
        if option := predictions.option_of(row):
            names += f": {option}"
        place = "" if predictions.segments is None else f", segment {predictions.segments[row]}"
        rows.append(
            (f"{identifier}{place}", names, ", ".join(f"{p:.2f}" for p in predictions.probabilities[row, columns]))
        )
    _print(["id", "labels" if predictions.labels.multi_label else "label"], ["probability"], rows)


def print_evaluation(figures: dict[str, Any]) -> None:
    per_label = [
        (name, *(f"{label[key]:.3f}" for key in ("precision", "recall", "f1")), f"{label['support']:,}")
        for name, label in figures["per_label"].items()
    ]
    _print(["label"], ["precision", "recall", "F1", "support"], per_label)
    overall = (f"{figures['documents']:,}", *(f"{figures[key]:.3f}" for key in _OVERALL))
    _print([], ["documents", *_OVERALL.values()], [overall])
    if "automated" in figures:
        automated, target = figures["automated"], figures["target_precision"]
        precision = f", with a precision of {figures['automated_precision']:.3f}" if automated else ""
        print(f"{automated:.1%} are decided automatically{precision}. The target is {target}.")


def print_explanations(explanations: Explanations) -> None:
    from wholedoc.report.highlights import highlighted

    console, each = Console(), (highlighted(explanations), explanations.documents, explanations.evidence)
    for shown, document, evidence in zip(*each, strict=True):
        notes = [*["no label applies"] * (not evidence), *shown.notes]
        console.print(_inert(str(shown.id), "bold"), _inert(f"({'; '.join(notes)})" * bool(notes)))
        for label, passages in zip(shown.labels, evidence.values(), strict=True):
            rests = "" if passages else ", from no single passage"
            console.print(" ", _inert(label.name, "bold cyan"), _inert(f"{label.probability:.2f}{rests}"))
            table = Table.grid(Column(justify="right", min_width=6), Column(), Column(overflow="fold"), padding=(0, 1))
            for start, end, weight in passages:
                text, page = document.text, document.page_at(start)
                parts = text[max(start - _CONTEXT, 0) : start], text[start:end], text[end : end + _CONTEXT]
                marked = Text.assemble(*map(_inert, parts, ("dim", "black on yellow", "dim"), strict=True))
                table.add_row(f"{weight:.0%}", f"page {page}" if page else f"{start}-{end}", marked)
            console.print(table)


def print_findings(findings: Findings) -> None:
    def names(answer: Any) -> str:
        values = answer if isinstance(answer, list) else [answer]
        return "" if answer is None else ", ".join(map(str, values)) or "(none)"

    for action, title in ("check", "check the label of"), ("rare", "too rare to judge"), ("label", "label next"):
        if rows := [row for row in findings.rows if row.action == action]:
            cells = [(str(r.id), names(r.label), names(r.suggested), r.text[:80], f"{r.doubt:.2f}") for r in rows]
            _print([title, "label", "suggested", "text"], ["doubt"], cells[:_MOST_FINDINGS])
            if len(rows) > _MOST_FINDINGS:
                print(f"There are {len(rows) - _MOST_FINDINGS:,} more. -o audit.xlsx writes them all.")


def print_inspection(figures: dict[str, Any]) -> None:
    documents, conflicts, empty = figures["documents"], figures["conflicts"], figures["empty"]
    counts = sorted(figures["labels"].items(), key=lambda pair: -pair[1])
    if counts:
        rows = [(name, f"{count:,}") for name, count in counts]
        hidden = [(f"({len(rows) - 2 * _ENDS:,} more)", "")]
        _print(["label"], ["examples"], rows if len(rows) <= 3 * _ENDS else rows[:_ENDS] + hidden + rows[-_ENDS:])
    sizes = {"characters": figures["characters"], "tokens, about": figures["tokens"]}
    _print(
        ["length"], [*figures["tokens"]], ([name, *(f"{n:,}" for n in each.values())] for name, each in sizes.items())
    )
    several = f"any number each; {figures['no_label_applies']:,} have none" if figures["multi_label"] else "one each"
    facts = {
        "documents": f"{documents:,}",
        "labelled": f"{figures['labelled']:,}" + f", with {len(counts):,} labels ({several})" * bool(counts),
        "empty": f"{len(empty):,}" + f": {listing(empty, 5)}" * bool(empty),
        "over 512 tokens": "{longer_than_512:,}; a model that stops there loses {lost_at_512:.0%} of the text".format(
            **figures
        ),
        "duplicates": f"{figures['duplicates']:,}, and {figures['near_duplicates']:,} near-duplicates",
        "conflicts": f"{len(conflicts):,} texts have copies with different labels",
    }
    examples = (
        " / ".join(f"{r['id']}: {', '.join(r['labels']) or '(none)'}" for r in rows[:4]) for rows in conflicts[:5]
    )
    _print(["", ""], [], [*facts.items(), *(("", example) for example in examples)])


def print_comparison(comparison: Comparison) -> None:
    macro, rows = comparison.metric != "macro_f1", []
    for row in comparison.rows:
        cells = [row.model, f"{row.score:.3f}", "{:.3f}-{:.3f}".format(*row.interval), *[f"{row.macro_f1:.3f}"] * macro]
        if row.training_seconds is not None:
            cells += [duration(row.training_seconds), f"{row.documents_per_second:,.0f}", f"{row.megabytes:,.1f}"]
        rows.append(cells)
    figures = [_OVERALL[comparison.metric], "95% interval", *["macro-F1"] * macro, "training", "docs/s", "MB"]
    _print(["model"], figures, [*rows, *([name, "failed"] for name in comparison.failed)])
    print(f"Scored on {comparison.documents:,} documents that no model learned from or was tuned on.")
    print("Training times leave out what an earlier model had left in the cache.")


def print_catalogue(catalogue: dict[str, Any]) -> None:
    models, parts = catalogue["models"], ["segmenter", "encoder", "pooler", "head"]
    _print(["--model", "what it is"], [], ((name, model["about"]) for name, model in models.items()))
    rows = ([name, *(model[part] or "" for part in parts)] for name, model in models.items() if "head" in model)
    _print(["--model", *parts], [], rows)
    _print(["part", "choices"], [], ((part, ", ".join(values)) for part, values in catalogue["parts"].items()))


def _print(words: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = [Column(name, overflow="fold") for name in words] + [Column(name, justify="right") for name in numbers]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_header=any([*words, *numbers])
    )
    for row in rows:
        table.add_row(*map(_inert, row))
    Console().print(table)


def _inert(cell: str, style: str = "") -> Text:
    """A user's text, with neither markup nor the terminal's escape codes in force."""
    return Text("".join(character if character.isprintable() else " " for character in cell), style)
