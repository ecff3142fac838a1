"""The device and numeric format that a network runs in, chosen from the hardware."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import torch

from wholedoc.core.errors import TOO_LITTLE_MEMORY, InputError, is_out_of_memory
from wholedoc.core.progress import log
from wholedoc.core.spec import Device, Dtype
from wholedoc.nn.groups import Packing
from wholedoc.training.cores import keep_freed_memory

_FLOATS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_LEAST_ROOM = 1 / 256


@dataclass
class Room:
    share: float = 1  # of the usual batch, for which there has proved to be memory


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: Dtype
    formats: tuple[Dtype, ...] = ("fp32",)  # that it could take instead, fastest first
    room: Room = field(default_factory=Room, compare=False)

    @classmethod
    def choose(cls, device: Device = "auto", dtype: Dtype = "auto", can_quantise: bool = True) -> Self:
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        name = next(name for name in available if available[name]) if device == "auto" else device
        if not available[name]:
            raise InputError(f"This machine, or this build of torch, has no {name} device. Leave out --device.")
        if name == "cpu":
            keep_freed_memory()
        native = [one for one in native_formats(name) if can_quantise or one != "int8"]
        if dtype == "int8" and dtype not in native:
            raise InputError("--dtype int8 is for classifying with a BERT-family encoder, on a CPU with AVX2.")
        formats: tuple[Dtype, ...] = ("fp32",) if dtype == "fp32" else tuple(native)
        return cls(torch.device(name), formats[0] if dtype == "auto" else dtype, formats)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle may be opened on another CPU."""
        missing = state["device"].type == "cpu" and state["dtype"] not in native_formats("cpu")
        vars(self).update(state | {"dtype": "fp32"} if missing and state["dtype"] in state["formats"] else state)

    def __str__(self) -> str:
        return f"{self.device.type} in {self.dtype}"

    @property
    def floats(self) -> torch.dtype:
        """The format of matrix products. int8 is only for frozen blocks, and the rest takes the next best."""
        return _FLOATS[native_formats("cpu")[1] if self.dtype == "int8" else self.dtype]

    @property
    def packing(self) -> Packing:
        bucket_rows = {"cpu": 1536, "mps": 8192, "cuda": 65_536}[self.device.type]
        # FlashAttention runs on the same GPUs as bf16 does.
        flash = self.device.type == "cuda" and "bf16" in self.formats and self.dtype != "fp32" and not torch.version.hip
        return Packing(self.device, self.fitting(bucket_rows), multiple=8, unpadded=flash and _has_flash())

    @property
    def batch_tokens(self) -> int:
        """How much is read at once without gradients. More gives segments of closer lengths to share buckets."""
        return self.fitting(131_072 if self.device.type == "cuda" else 16_384)

    @property
    def batch_characters(self) -> int:
        """How much text is cut into segments at once: a few batches, so that few are left part full."""
        return 12 * self.batch_tokens * (torch.get_num_threads() if self.device.type == "cpu" else 1)

    @property
    def activation_bytes(self) -> int:
        """The memory that one backward pass may keep."""
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory // 4
        return 2**30

    def fitting(self, batch: int) -> int:
        """The usual size of a batch, or less once memory has run out."""
        return max(int(batch * self.room.share), 1)

    def retrying[Result](self, work: Callable[[], Result]) -> Result:
        """Each time that the work runs out of GPU memory, batches are halved and it starts again."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback would keep the tensors alive.
            if self.room.share <= _LEAST_ROOM:
                raise InputError(TOO_LITTLE_MEMORY)
            self.room.share /= 2
            log.warning(f"The GPU ran out of memory. Going on with batches of 1/{1 / self.room.share:.0f} the size.")

    def autocast(self) -> AbstractContextManager[Any]:
        """Matrix products in the chosen format. Weights, residuals and norms stay in fp32."""
        return nullcontext() if self.floats == torch.float32 else torch.autocast(self.device.type, self.floats)


def native_formats(device: str) -> list[Dtype]:
    """Fastest first. An emulated format is several times slower than fp32."""
    if device == "cuda":
        return ["bf16", "fp16", "fp32"] if torch.cuda.is_bf16_supported(including_emulation=False) else ["fp16", "fp32"]
    on_cpu: dict[Dtype, bool] = {"int8": has_onednn(torch.float32), "bf16": _has("avx512_bf16")}
    return [*(dtype for dtype, there in on_cpu.items() if there and device == "cpu"), "fp32"]


def has_onednn(floats: torch.dtype) -> bool:
    """Whether it is there, with kernels for that format on this CPU."""
    needs = {torch.float32: "avx2", torch.bfloat16: "avx512_bf16"}
    return torch.backends.mkldnn.is_available() and floats in needs and _has(needs[floats])


@cache
def _has_flash() -> bool:
    return torch.backends.cuda.is_flash_attention_available()  # which some builds leave out


def _has(*instructions: str) -> bool:
    return any(map(torch.cpu.get_capabilities().get, instructions))
