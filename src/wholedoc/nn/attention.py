"""Scaled dot-product attention (Vaswani et al. 2017): one routine, and the layers on it."""

import math
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MOST_KEYS_BY_PRODUCTS = 512  # beyond it, the scores no longer stay in cache
_SAFE_TOTAL = 2.0**96  # of 2^127. The sharpest heads of MiniLM and RoBERTa reach 2^70


class Runs(NamedTuple):
    """In place of a mask, for sequences that lie end to end in [rows, width]. Each attends within itself."""

    edges: Tensor  # [sequences + 1], int32
    longest: int


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | Runs | None = None,
    pairs: Tensor | None = None,
    heads: int = 1,
) -> Tensor:
    """softmax(Q K^T / sqrt(d)) V for each head's d columns. Each input is [..., length, width].

    `mask` is [..., keys], true where a key is real. `pairs` is [..., queries, keys], true where that query may
    see that key, as in a causal mask. A query that may see no key gets zeros.
    """
    if isinstance(mask, Runs):
        return _end_to_end(queries, keys, values, mask, heads)
    if any(given is not None and given.dtype.is_floating_point for given in (mask, pairs)):
        # torch would add it to the scores.
        raise TypeError("An attention mask is boolean: true where a key may be seen.")
    if mask is not None and mask.shape != keys.shape[:-1]:
        raise ValueError(f"`mask` must be {[*keys.shape[:-1]]}. A mask for each query is given as `pairs`.")
    quick = keys.is_cpu and keys.dtype == torch.bfloat16 and 0 < keys.shape[-2] <= _MOST_KEYS_BY_PRODUCTS
    mixed = _by_products(queries, keys, values, mask, heads) if quick and pairs is None and queries.numel() else None
    if mixed is None:
        if mask is not None:
            pairs = mask.unsqueeze(-2) if pairs is None else mask.unsqueeze(-2) & pairs
        seen = None if pairs is None else pairs.unsqueeze(-3).bool()
        queries, keys, values = (_by_head(x, heads) for x in (queries, keys, values))
        mixed = F.scaled_dot_product_attention(queries, keys, values, attn_mask=seen)
    return mixed.transpose(-2, -3).flatten(-2)


def _end_to_end(queries: Tensor, keys: Tensor, values: Tensor, runs: Runs, heads: int) -> Tensor:
    """By FlashAttention (Dao 2023), which needs a CUDA GPU and half precision."""
    from torch.nn.attention.varlen import varlen_attn

    queries, keys, values = (x.unflatten(-1, (heads, -1)) for x in (queries, keys, values))
    mixed = varlen_attn(queries, keys, values, runs.edges, runs.edges, runs.longest, runs.longest)
    return cast(Tensor, mixed).flatten(-2)


def _by_head(x: Tensor, heads: int) -> Tensor:
    """[..., length, width] -> [..., heads, length, head width]"""
    return x.unflatten(-1, (heads, -1)).transpose(-2, -3)


def _by_products(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, heads: int) -> Tensor | None:
    """The same as matrix products with one pass between them, or None where that would overflow.

    In bf16 on a CPU this is twice as fast as torch's kernel, and four times with gradients. Scores are taken
    relative to the first key's, which spares finding the highest. The mask is applied to the values, which are fewer.
    """
    keys = (keys - keys[..., :1, :].detach()).mul_(math.log2(math.e) / math.sqrt(keys.shape[-1] // heads))
    weights = (_by_head(queries, heads) @ _by_head(keys, heads).contiguous().mT).exp2_()
    real = torch.ones_like(keys[..., :1]) if mask is None else mask[..., None].to(keys.dtype)  # [..., keys, 1]
    totals = (weights.flatten(-3, -2) @ real).unflatten(-2, (heads, -1))
    least, most = totals.detach().aminmax()
    return weights @ _by_head(values * real, heads) / totals if least > 1 / _SAFE_TOTAL and most < _SAFE_TOTAL else None


def checked_heads(width: int, heads: int) -> int:
    if heads < 1 or width % heads:
        raise ValueError(f"A width of {width} cannot be shared equally among {heads} heads.")
    return heads


class SingleHeadAttention(nn.Module):
    """softmax((X Wq)(Z Wk)^T / sqrt(n_latent)) Z Wv, with no bias, residual or output projection.

    `n_latent` and `n_out` are `n_in` by default. Dropout acts on the inputs. The interface is Attention.jl's.
    """

    heads = 1

    def __init__(self, n_in: int, *, n_latent: int | None = None, n_out: int | None = None, dropout: float = 0) -> None:
        super().__init__()
        self.query = nn.Linear(n_in, n_latent or n_in, bias=False)
        self.key = nn.Linear(n_in, n_latent or n_in, bias=False)
        self.value = nn.Linear(n_in, n_out or n_in, bias=False)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, context: Tensor | None = None, mask: Tensor | None = None, pairs: Tensor | None = None
    ) -> Tensor:
        """[..., queries, n_in] -> [..., queries, n_out]. The context is `x` by default; masks are as for `attend`."""
        x = self.dropout(x)
        context = x if context is None else self.dropout(context)
        return attend(self.query(x), self.key(context), self.value(context), mask, pairs, self.heads)


class MultiHeadAttention(nn.Module):
    """`heads` of those side by side, each with its share of `n_latent`, and a projection of them to `n_out`."""

    def __init__(
        self, n_in: int, heads: int, *, n_latent: int | None = None, n_out: int | None = None, dropout: float = 0
    ) -> None:
        super().__init__()
        n_latent = n_latent or n_in
        self.attention = SingleHeadAttention(n_in, n_latent=n_latent, n_out=n_latent, dropout=dropout)
        self.attention.heads = checked_heads(n_latent, heads)
        self.mix = nn.Linear(n_latent, n_out or n_in, bias=False)

    def forward(
        self, x: Tensor, context: Tensor | None = None, mask: Tensor | None = None, pairs: Tensor | None = None
    ) -> Tensor:
        return self.mix(self.attention(x, context, mask, pairs))
