"""A new tokenizer, for an encoder that is pre-trained from scratch."""

from collections.abc import Iterable

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

_SPECIAL = "[PAD]", "[CLS]", "[SEP]", "[MASK]"


def trained_tokenizer(texts: Iterable[str], size: int) -> Tokenizer:
    """Byte-level BPE, to which no script is unknown."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=3,
        max_token_length=32,  # where a script has no spaces, a token could otherwise be a whole clause
        special_tokens=[*_SPECIAL],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    opening, closing = ((token, _SPECIAL.index(token)) for token in ("[CLS]", "[SEP]"))
    tokenizer.post_processor = processors.BertProcessing(closing, opening)
    return tokenizer
