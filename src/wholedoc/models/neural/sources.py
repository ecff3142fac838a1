"""Finding a pretrained encoder's files, in a folder or on the Hugging Face Hub. No code in them is run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from wholedoc.core.errors import EncoderUnavailableError, InputError
from wholedoc.core.folder import read_json


@dataclass(frozen=True)
class Source:
    name: str  # a folder, or a Hub name

    def config(self) -> dict[str, Any]:
        if path := self._file("config.json"):
            return read_json(path)
        raise InputError(f"The encoder {self.name} has no config.json. Give a folder that transformers saved.")

    def weights_file(self) -> Path:
        if path := self._file("model.safetensors") or self._file("pytorch_model.bin"):
            return path
        raise InputError(f"The encoder {self.name} has neither model.safetensors nor pytorch_model.bin.")

    def weights(self) -> dict[str, Tensor]:
        path = self.weights_file()
        return torch.load(path, map_location="cpu", weights_only=True) if path.suffix == ".bin" else load_file(path)

    def tokenizer(self) -> Tokenizer:
        if path := self._file("tokenizer.json"):
            return Tokenizer.from_file(str(path))
        try:
            from transformers import AutoTokenizer
        except ImportError as error:
            raise InputError(
                f"The encoder {self.name} has no tokenizer.json. wholedoc's `all` extra can convert its tokenizer."
            ) from error
        converted = AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
        # Finding no vocabulary, transformers makes a tokenizer to which every word is unknown.
        if len(converted) <= len(converted.all_special_tokens):
            raise InputError(f"The encoder {self.name} has no tokenizer. Save its tokenizer beside its weights.")
        return converted.backend_tokenizer

    def _file(self, filename: str) -> Path | None:
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return folder / filename if (folder / filename).is_file() else None

        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(self.name, filename)
            if cached is None:
                return Path(hf_hub_download(self.name, filename))
            return Path(cached) if isinstance(cached, str) else None  # or the cache knows that there is none
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.HFValidationError as error:
            raise InputError(f"The encoder {self.name!r} is neither a folder nor a Hub name.") from error
        except Exception as error:  # the HTTP client's own errors share no narrower base
            raise EncoderUnavailableError(
                f"The encoder {self.name} is not on this machine, and could not be downloaded from the Hugging Face "
                f"Hub ({type(error).__name__}). Check its name and the network, or give --encoder a folder."
            ) from error
