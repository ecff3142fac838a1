"""The hybrid family: TF-IDF and a frozen encoder's vectors, learned together."""

from wholedoc.models.hybrid.fitting import fit
from wholedoc.models.hybrid.model import load
from wholedoc.models.neural import check

__all__ = ["check", "fit", "load"]
