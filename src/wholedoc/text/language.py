"""Whether a corpus is in English."""

from collections.abc import Sequence

from wholedoc.core.arrays import filled
from wholedoc.text.segments import evenly_spaced

_TEXTS = 300
_SAMPLE = 1000  # characters from the middle of each, which is past any header
_TELLING = 300  # characters: shorter texts are joined, since one line says little
_MOST_FOREIGN = 0.2


def is_english(texts: Sequence[str]) -> bool:
    import py3langid

    chosen = (texts[row] for row in evenly_spaced(min(_TEXTS, len(texts)), len(texts)))
    samples = [text[max(len(text) - _SAMPLE, 0) // 2 :][:_SAMPLE] for text in chosen]
    runs = [" ".join(samples[run]) for run in filled([*map(len, samples)], _TELLING)]
    return sum(py3langid.classify(run.lower())[0] != "en" for run in runs) <= _MOST_FOREIGN * len(runs)
