"""The device and numeric format that a network runs in, chosen from the hardware."""

from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import nn

from wholedoc.core.errors import InputError
from wholedoc.core.spec import Device, Dtype
from wholedoc.nn.block import Block
from wholedoc.nn.groups import Packing

M = TypeVar("M", bound=nn.Module)

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: Dtype

    @classmethod
    def choose(cls, device: Device = "auto", dtype: Dtype = "auto") -> Self:
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        name = next(name for name in available if available[name]) if device == "auto" else device
        if not available[name]:
            raise InputError(f"This machine, or this build of torch, has no {name} device. Leave out --device.")
        return cls(torch.device(name), _native_dtype(name) if dtype == "auto" else dtype)

    def __str__(self) -> str:
        return f"{self.device.type} in {self.dtype}"

    @property
    def packing(self) -> Packing:
        bucket_rows = {"cpu": 1536, "mps": 8192, "cuda": 65_536}[self.device.type]
        return Packing(self.device, bucket_rows, multiple=1 if self.dtype == "fp32" else 8)

    @property
    def batch_tokens(self) -> int:
        """How much is read at once without gradients. More gives segments of closer lengths to share buckets."""
        return 131_072 if self.device.type == "cuda" else 16_384

    @property
    def batch_characters(self) -> int:
        """How much text is cut into segments at once: a few batches, so that few are left part full."""
        return 12 * self.batch_tokens

    @property
    def activation_bytes(self) -> int:
        """The memory that one backward pass may keep."""
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory // 4
        return 2**30

    def autocast(self) -> AbstractContextManager[Any]:
        """Matrix products in the chosen format. Weights, residuals and norms stay in fp32."""
        return nullcontext() if self.dtype == "fp32" else torch.autocast(self.device.type, _DTYPES[self.dtype])

    def frozen(self, module: M) -> M:
        """The module for use without gradients, its blocks' matrices converted once and not on every call."""
        if self.dtype == "fp32":
            return module
        shared = {id(part): part for part in module.modules() if isinstance(part, nn.Embedding | nn.LSTM)}
        copy = deepcopy(module, memo=shared)
        for part in (part for block in copy.modules() if isinstance(block, Block) for part in block.children()):
            if isinstance(part, nn.Linear):
                part.to(_DTYPES[self.dtype])
        return copy


def _native_dtype(device: str) -> Dtype:
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Emulated bf16 is several times slower than fp32.
    return "bf16" if device == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"
