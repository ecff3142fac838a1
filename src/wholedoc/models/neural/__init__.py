"""The neural family: a segmenter, an encoder, a pooler and a head."""

from wholedoc.models.neural.assembly import check, load
from wholedoc.models.neural.recipes import fit

__all__ = ["check", "fit", "load"]
