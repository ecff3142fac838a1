"""A file of word vectors as a tokenizer and a table, so that the rest of the pipeline need not know of it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from wholedoc.core.errors import InputError
from wholedoc.core.progress import log
from wholedoc.data.word_vectors import read_word_vectors
from wholedoc.nn.words import WordTable

COMMONEST_WORDS = 100_000

_SPECIAL = "[CLS]", "[SEP]", "[UNK]"


def table_from_file(path: Path, texts: Iterable[str]) -> tuple[Tokenizer, WordTable]:
    """Keeps the file's first words, which are its commonest, and any later ones that are in `texts`."""
    tokenizer = Tokenizer(models.WordLevel())
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True, strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    pieces = (tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text)) for text in texts)
    used = Counter(word for words in pieces for word, _ in words)

    vectors = read_word_vectors(path, COMMONEST_WORDS, also=used)
    unknown = sum(count for word, count in used.items() if word not in vectors) / max(used.total(), 1)
    if unknown > 0.9:
        raise InputError(f"{path} lacks {unknown:.0%} of the training text's words. Is it for another language?")
    log.info(f"{path}: {len(vectors):,} words are kept. {unknown:.1%} of the training text has no vector.")

    tokenizer.model = models.WordLevel({word: row for row, word in enumerate([*_SPECIAL, *vectors])}, "[UNK]")
    table = np.pad(np.stack([*vectors.values()]), ((len(_SPECIAL), 0), (0, 0)))
    return tokenizer, WordTable(torch.from_numpy(table))
