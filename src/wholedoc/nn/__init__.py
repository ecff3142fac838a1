"""The torch modules. They know nothing of files, strings or label names."""

from wholedoc.nn.adapter import AdaptedEncoder
from wholedoc.nn.attention import MultiHeadAttention, SingleHeadAttention, attend
from wholedoc.nn.batch import Batch
from wholedoc.nn.block import Block
from wholedoc.nn.encoder import HatConfig
from wholedoc.nn.fusion import FusionHead
from wholedoc.nn.graph import Diffusion, Gcn
from wholedoc.nn.groups import Groups, Packing
from wholedoc.nn.hat import HatEncoder
from wholedoc.nn.magnet import LabelAttention, MagnetHead
from wholedoc.nn.network import Network
from wholedoc.nn.pooling import MatchPooler, PerLabelPooler, PosteriorPooler, VectorPooler
from wholedoc.nn.sequences import SequencePooler
from wholedoc.nn.tasks import ChoiceNetwork, MaskedLmHead, SegmentNetwork
from wholedoc.nn.words import WordEncoder

EncoderLayer = Block  # by the name that it has in Vaswani et al.

__all__ = [
    "AdaptedEncoder",
    "Batch",
    "Block",
    "ChoiceNetwork",
    "Diffusion",
    "EncoderLayer",
    "FusionHead",
    "Gcn",
    "Groups",
    "HatConfig",
    "HatEncoder",
    "LabelAttention",
    "MagnetHead",
    "MaskedLmHead",
    "MatchPooler",
    "MultiHeadAttention",
    "Network",
    "Packing",
    "PerLabelPooler",
    "PosteriorPooler",
    "SegmentNetwork",
    "SequencePooler",
    "SingleHeadAttention",
    "VectorPooler",
    "WordEncoder",
    "attend",
]
