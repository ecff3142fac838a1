"""The torch modules. They know nothing of files, strings or label names."""

from wholedoc.nn.attention import MultiHeadAttention, SingleHeadAttention, attend
from wholedoc.nn.batch import Batch
from wholedoc.nn.block import Block
from wholedoc.nn.fusion import FusionHead
from wholedoc.nn.graph import Diffusion, Gcn
from wholedoc.nn.groups import Groups, Packing
from wholedoc.nn.hat import HatConfig, HatEncoder
from wholedoc.nn.magnet import LabelAttention, MagnetHead
from wholedoc.nn.network import Network
from wholedoc.nn.pooling import PerLabelPooler, PosteriorPooler, VectorPooler
from wholedoc.nn.sequences import SequencePooler
from wholedoc.nn.words import WordEncoder

EncoderLayer = Block  # by the name that it has in Vaswani et al.

__all__ = [
    "Batch",
    "Block",
    "Diffusion",
    "EncoderLayer",
    "FusionHead",
    "Gcn",
    "Groups",
    "HatConfig",
    "HatEncoder",
    "LabelAttention",
    "MagnetHead",
    "MultiHeadAttention",
    "Network",
    "Packing",
    "PerLabelPooler",
    "PosteriorPooler",
    "SequencePooler",
    "SingleHeadAttention",
    "VectorPooler",
    "WordEncoder",
    "attend",
]
