"""A model whose networks are ONNX graphs. Loading and running one needs no torch."""

from wholedoc.models.exported.model import load

__all__ = ["load"]
