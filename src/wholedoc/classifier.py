"""The scikit-learn estimator. It follows that library's protocol without importing it, which takes seconds."""

import inspect
from contextlib import nullcontext
from dataclasses import asdict, fields
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from wholedoc.core.arrays import Floats
from wholedoc.core.corpus import Corpus, as_list
from wholedoc.core.embeddings import Embeddings
from wholedoc.core.errors import InputError, listing
from wholedoc.core.hub import located
from wholedoc.core.journal import journalled
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.plan import planned
from wholedoc.core.predictions import Predictions
from wholedoc.core.progress import speaking_by_default
from wholedoc.core.spec import PASSAGES, TO_LABEL, Device, Dtype, Spec, Task
from wholedoc.data.given import corpus_from
from wholedoc.data.sources import is_source
from wholedoc.data.writing import PAGE_FORMATS, check_output
from wholedoc.models.trained import TrainedModel
from wholedoc.workflows.audit import audit
from wholedoc.workflows.evaluate import Evaluation
from wholedoc.workflows.explain import explain
from wholedoc.workflows.launch import together
from wholedoc.workflows.train import Interrupted, train

_DEFAULTS = {field.name: field.default for field in fields(Spec)}


class Classifier:
    """Classifies whole documents. Its parameters are the options of `wholedoc train`.

    A text is a string, a list of the caller's own segments, or a `Document`. Labels are a value per text,
    a list of values per text, or a 0/1 matrix; predictions come back in the same form.

    The texts may also be a data frame or a Path, which is read as the command reads it, labels and all. `columns` are
    then that command's options, such as `text=["title", "body"]`.

    With `task="segments"` a text is a list of segments, with a list of their labels. With `"pair"` it is
    `(text, hypothesis)`, and with `"choice"` it is `(text, question, options)`, with the right option's number.
    """

    __signature__ = inspect.signature(Spec).replace(return_annotation=inspect.Signature.empty)

    def __init__(self, model: str = "auto", **options: Any) -> None:
        self.set_params(**_DEFAULTS | options | {"model": model})

    def fit(
        self,
        texts: Any,
        labels: Any = None,
        valid: Any = None,
        unlabelled: Any = (),
        plan: str | PathLike[str] | None = None,
        checkpoint: str | PathLike[str] | None = None,
        **columns: Any,
    ) -> Self:
        """`valid` is a pair of texts and labels to validate on, or a table. By default, some of the texts are held out.

        auto, bertg and gcn also learn from `unlabelled` texts, and from those whose label is None.
        `plan` is a model folder whose training to repeat. After Ctrl-C, auto is left with its best model so far.
        `checkpoint` is a folder to keep the progress in, from which the same call goes on if it was cut short.
        """
        spec, repeated = planned(Spec(**self.get_params()), plan)
        journal = journalled(Path(checkpoint), resume=True) if checkpoint else nullcontext()
        with speaking_by_default(), together(spec.device) as team, journal:
            self.leads_ = team.leads
            corpus = corpus_from(texts, labels, spec.task, labelled=True, **columns)
            alike = partial(corpus_from, known=corpus.labels, remembered=corpus.columns)
            given, answers = (valid, None) if valid is None or is_source(valid) else valid
            held_out = None if given is None else alike(given, answers, spec.task, labelled=True)
            others = alike(unlabelled, None, "document", labelled=False).documents
            try:
                self.model_ = train(spec, corpus, held_out, others, plan=repeated)
            except Interrupted as stop:
                self.model_ = stop.trained
                raise
        return self

    def predictions(self, texts: Any, **columns: Any) -> Predictions:
        """Labels and probabilities from one reading, with which texts were empty or cut short."""
        return self._trained.predict(self._corpus(texts, **columns))

    def predict(self, texts: Any) -> Any:
        predictions = self.predictions(texts)
        if predictions.labels.indicator:
            return _by_text(predictions, predictions.chosen.astype(int))
        if predictions.labels.multi_label:
            return _by_text(predictions, [predictions.labels_of(row) for row in range(len(predictions))])
        columns = predictions.chosen.argmax(axis=1)
        if predictions.segments is not None:
            return _by_text(predictions, self.classes_[columns].tolist())
        return columns if predictions.options else self.classes_[columns]

    def predict_proba(self, texts: Any) -> Any:
        """[texts, labels], in the order of `classes_`. For segments, a list with [segments, labels] for each text."""
        predictions = self.predictions(texts)
        return _by_text(predictions, predictions.probabilities)

    def transform(self, texts: Any) -> Floats:
        """[texts, width]: a vector of length one for each, from the model's encoder."""
        return self.embeddings(texts).vectors

    def embeddings(self, texts: Any, segments: bool = False, **columns: Any) -> Embeddings:
        """Those `vectors`, or one for each segment, with the `ids` of their texts and their `spans` in them."""
        from wholedoc.workflows.embed import embed

        task = self._trained.spec.task
        if task in ("pair", "choice") and not is_source(texts):  # with what is asked, as a pipeline gives them, or not
            texts = [text[0] if isinstance(text, list | tuple) else text for text in as_list(texts, "texts")]
        task = task if task == "segments" and is_source(texts) else "document"
        return embed(self._trained, self._corpus(texts, task=task, **columns), segments)

    def explain(self, texts: Any, passages: int = PASSAGES, **columns: Any) -> list[dict[str, Any]]:
        """For each text its prediction, and as `evidence` the passages that each label rests on, strongest first."""
        return [*explain(self._trained, self._corpus(texts, **columns), passages).records()]

    def evaluate(
        self, texts: Any, labels: Any = None, report: str | PathLike[str] | None = None, **columns: Any
    ) -> dict[str, Any]:
        """The figures of `wholedoc evaluate --json`. `report` is an HTML file to write as well."""
        if report is not None:
            check_output(Path(report), PAGE_FORMATS)
        evaluation = Evaluation.of(self._trained, self._corpus(texts, labels, labelled=True, **columns))
        if report is not None:
            from wholedoc.report.evaluation import write_report

            write_report(evaluation, Path(report))
        return evaluation.figures

    def audit(self, texts: Any, labels: Any = None, to_label: int = TO_LABEL, **columns: Any) -> list[dict[str, Any]]:
        """The rows of `wholedoc audit`, by models with these settings. The estimator itself is left as it is."""
        spec = Spec(**self.get_params())
        with speaking_by_default():
            corpus = corpus_from(texts, labels, spec.task, labelled=True, **columns)
            return [*audit(spec, corpus, to_label=to_label).records()]

    def score(self, texts: Any, labels: Any = None) -> float:
        """The estimator's `metric`: by default accuracy, or micro-F1 where a text can have several labels."""
        return self.evaluate(texts, labels)[self._trained.spec.metric]

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Of several processes that fitted it together, only the first writes."""
        if getattr(self, "leads_", True):
            self._trained.save(Path(folder), overwrite)

    def export(
        self, folder: str | PathLike[str], int8: bool = False, check: Any = None, overwrite: bool = False
    ) -> dict[str, dict[str, Any]]:
        """As `wholedoc export --json`. `check` is a pair of texts and labels, or a table."""
        from wholedoc.workflows.export import export

        texts, labels = (check, None) if check is None or is_source(check) else check
        corpus = None if check is None else self._corpus(texts, labels, labelled=True)
        with TemporaryDirectory() as scratch:  # for a copy on the CPU
            self.save(copy := Path(scratch) / "model")
            agreements = export(TrainedModel.load(copy, "cpu", "fp32"), Path(folder), int8, corpus, overwrite)
        return {name: asdict(agreement) for name, agreement in agreements.items()}

    @property
    def classes_(self) -> np.ndarray[Any, Any]:
        values = self.model_.labels.values
        # scikit-learn's metrics need a numeric array for numbers, and numpy would turn a mix into strings.
        numeric = len({type(value) for value in values}) == 1 and not isinstance(values[0], str)
        return np.array(values, dtype=None if numeric else object)

    @property
    def label_graph_(self) -> LabelGraph:
        """What a magnet head learned: `adjacency`, and the label vectors `before` and `after` training."""
        if (graph := getattr(self.model_.model, "label_graph", None)) is None:
            raise AttributeError('This model has no label graph. model="magnet" and head="magnet" learn one.')
        return graph

    def _corpus(
        self, texts: Any, labels: Any = None, task: Task | None = None, labelled: bool = False, **columns: Any
    ) -> Corpus:
        alike = {"known": self._trained.labels, "remembered": self._trained.columns}
        return corpus_from(texts, labels, task or self._trained.spec.task, labelled, **alike | columns)

    @property
    def _trained(self) -> TrainedModel:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("This Classifier is not fitted. Call fit, or open a saved one with wholedoc.load.")
        return self.model_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **options: Any) -> Self:
        if unknown := options.keys() - _DEFAULTS.keys():
            raise InputError(f"Classifier has no parameter {listing(sorted(unknown))}. It has {', '.join(_DEFAULTS)}.")
        vars(self).update(options)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def __repr__(self) -> str:
        changed = (f"{name}={value!r}" for name, value in self.get_params().items() if value != _DEFAULTS[name])
        return f"Classifier({', '.join(changed)})"


def _by_text(predictions: Predictions, rows: Any) -> Any:
    return rows if predictions.segments is None else [rows[own.start : own.stop] for own in predictions.documents]


def load(folder: str | PathLike[str], *, device: Device = "auto", dtype: Dtype = "auto") -> Classifier:
    """Opens a model folder, or a string such as `owner/name` on the Hugging Face Hub. No code in it is run."""
    trained = TrainedModel.load(located(folder), device, dtype)
    classifier = Classifier(**asdict(trained.spec))
    classifier.model_ = trained
    return classifier
