"""The graph family: an encoder's document vectors, a graph of the corpus, and a head on both."""

from wholedoc.models.graph.fitting import fit
from wholedoc.models.graph.model import load
from wholedoc.models.neural import check

__all__ = ["check", "fit", "load"]
