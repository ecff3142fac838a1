"""Flags that several commands share."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from wholedoc.core.errors import InputError
from wholedoc.core.presets import shared_by
from wholedoc.core.spec import Device, Dtype, Spec, flag

if TYPE_CHECKING:
    from wholedoc.models.trained import TrainedModel
    from wholedoc.workflows.on_ray import Work
    from wholedoc.workflows.streaming import Stream

PLAIN = Parameter(negative=(), show_default=False)

Data = Annotated[Path, Parameter(allow_leading_hyphen=True)]  # so that - can be standard input
ModelFlags = Annotated[Spec, Parameter(name="*", group="Model")]

DEFAULT_SPEC = Spec()


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class TextFlags:
    text: Annotated[tuple[str, ...], Parameter(consume_multiple=False)] = ()
    """Column of text, or of paths to documents. Repeat it to join several. By default, columns are found out."""
    sheet: str | None = None
    """Which sheet of a workbook to read, or which table of an archive or of a JSON object."""
    format: str | None = None
    """Such as csv, jsonl or lines, where the extension does not say."""
    literal: bool = False
    """Classify cells that look like paths as they are, and open no file."""


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class ColumnFlags(TextFlags):
    label: Annotated[tuple[str, ...], Parameter(consume_multiple=False)] = ()
    """Column that holds the labels. Repeat it for 0/1 columns."""
    query: Annotated[str | None, Parameter(name=("--hypothesis", "--question"))] = None
    """Column that holds a pair's hypothesis, or a choice's question."""
    options: Annotated[tuple[str, ...], Parameter(name="--option", consume_multiple=False)] = ()
    """Column that holds a list of options. Repeat it where each has a column."""
    id: str | None = None
    """Column that names each document."""
    separator: Annotated[str | None, Parameter(name="--label-separator")] = None
    """What stands between the labels in a cell, or none to keep cells whole."""


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class TrainingFlags(ColumnFlags):
    group: str | None = None
    """Column, such as a customer or a case, whose documents stay on one side of a split."""
    date: str | None = None
    """Column of dates. The latest documents are the ones held out."""


@Parameter(name="*", group="Hardware")
@dataclass(frozen=True, kw_only=True)
class Hardware:
    device: Device = "auto"
    """Where a network runs."""
    dtype: Dtype = "auto"
    """Numeric format. auto picks the fastest that the hardware supports natively."""

    def opened(self, model: str) -> TrainedModel:
        from wholedoc.core.hub import located
        from wholedoc.models.trained import TrainedModel

        return TrainedModel.load(located(model), self.device, self.dtype)


@Parameter(name="*", group="Hardware")
@dataclass(frozen=True, kw_only=True)
class Workers(Hardware):
    ray: Annotated[list[str] | None, Parameter(consume_multiple=(0, 1), json_list=False)] = None
    """Share the work out with Ray: on this machine, or on the cluster at this address."""

    def opened(self, model: str) -> TrainedModel:
        """The machine that hands the work out may lack the workers' device."""
        return Hardware.opened(self if self.ray is None else Hardware(device="cpu"), model)

    def results(self, work: Work, stream: Stream, model: str) -> Iterator[Any]:
        if self.ray is None:
            return (work(stream.trained, corpus) for corpus in stream)
        from wholedoc.core.hub import located
        from wholedoc.workflows.on_ray import results_on_ray

        return results_on_ray(work, stream, located(model), self.device, self.dtype, *self.ray)


TEXT, COLUMNS, TRAINING, HARDWARE, WORKERS = TextFlags(), ColumnFlags(), TrainingFlags(), Hardware(), Workers()


@dataclass(frozen=True, kw_only=True)
class CommonSpec(Spec):
    """The settings for several models at once. Those are named by a flag of their own."""

    model: Annotated[str, Parameter(parse=False)] = "auto"


def specs_of(models: list[str], common: Spec) -> dict[str, Spec]:
    """Each of `models` is a name and perhaps flags of its own, such as 'hat --head magnet'."""
    if len(set(models)) < len(models):
        raise InputError("The same --model is given twice.")
    own = [_own_settings(model) for model in models]
    return dict(zip(models, shared_by(common, own), strict=True))


def _own_settings(model: str) -> dict[str, object]:
    def settings(*, spec: ModelFlags = DEFAULT_SPEC) -> None: ...

    parser = App(default_command=settings, default_parameter=PLAIN, help_flags=(), version_flags=())
    try:
        words = ["--model", *shlex.split(model)]
        spec = parser.parse_args(words, exit_on_error=False, print_error=False)[1].kwargs["spec"]
    except (CycloptsError, ValueError) as error:
        raise InputError(f"In --model {model!r}: {error}") from error
    given = {word.partition("=")[0].replace("_", "-") for word in words}
    if shared := given & {"--seed", "--metric", "--task"}:
        raise InputError(f"{shared.pop()} must be the same for every model. Give it outside the quotes.")
    return {field.name: getattr(spec, field.name) for field in fields(Spec) if flag(field.name) in given}
