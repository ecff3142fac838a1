"""The hybrid family: TF-IDF and a frozen encoder's vectors, learned together."""

from wholedoc.models.hybrid.fitting import check, fit
from wholedoc.models.hybrid.model import load

__all__ = ["check", "fit", "load"]
