"""Longformer's attention (Beltagy et al. 2020) as a mask on the usual kind.

It is quadratic in the window, but it can be traced at any length, which the sliding chunks in transformers cannot.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def dense_longformer(theirs: Any, ids: Tensor, positions: Tensor, mask: Tensor, is_global: Tensor) -> Tensor:
    """From [rows, length] each, to [rows, length, width]."""
    x = theirs.embeddings(ids, torch.zeros_like(ids), positions)
    places, starts = torch.arange(ids.shape[1]), is_global.any(0).nonzero()[:, 0]
    for layer in theirs.encoder.layer:
        own = layer.attention.self
        near = (places[:, None] - places).abs() <= own.one_sided_attn_window_size
        # Padding sees its like, so that no row is without a key.
        seen = (near & (mask[:, None] | ~mask[..., None])) | is_global[:, None]
        mixed = _attention(own.query(x), own.key(x), own.value(x), seen, own.num_heads)
        wide = own.query_global(x[:, starts]), own.key_global(x), own.value_global(x), mask[:, None], own.num_heads
        at_starts = torch.where(is_global[:, starts, None], _attention(*wide), mixed[:, starts])
        mixed = mixed.scatter(1, starts[:, None].expand_as(at_starts), at_starts)
        x = layer.ff_chunk(layer.attention.output(mixed, x))
    return x


def _attention(queries: Tensor, keys: Tensor, values: Tensor, seen: Tensor, heads: int) -> Tensor:
    q, k, v = (part.reshape(*part.shape[:2], heads, -1).transpose(1, 2) for part in (queries, keys, values))
    return F.scaled_dot_product_attention(q, k, v, seen[:, None]).transpose(1, 2).flatten(2)
