"""One prediction or one training step, of ours and of the peers, as jobs to time."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from scipy import sparse
from tokenizers import Tokenizer

from wholedoc.core.presets import DEFAULT_ENCODER
from wholedoc.text.tokens import without_surprises
from wholedoc.training.budget import WORD_LAYER_TOKENS, gradient_tokens
from wholedoc.training.loop import Schedule, Stepper
from wholedoc.training.losses import loss_named
from wholedoc.training.objectives import Examples, FromTokens, Task

from harness import median_seconds

ROOM = 126  # a chunk's real tokens
PADDING = 1  # as in RoBERTa and Longformer
_ONNX = "Xenova/all-MiniLM-L6-v2"
_NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}

transformers.logging.set_verbosity_error()


def ids_of(model, documents, length):
    tokenizer = without_surprises(model.reader.tokenizer)
    tokenizer.enable_truncation(length)
    return torch.tensor([encoding.ids for encoding in tokenizer.encode_batch([d.text for d in documents])])


class Chunker:
    """Texts as full chunks of MiniLM's tokens, and each one's remainder, longest first so that little is padded."""

    def __init__(self):
        self.tokenizer = without_surprises(Tokenizer.from_file(hf_hub_download(DEFAULT_ENCODER, "tokenizer.json")))
        self.first, self.last = self.tokenizer.encode("").ids

    def __call__(self, texts, size):
        """Batches of `size` chunks: which text each is from, its ids and its mask."""
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
        chunks = [(row, ids[n : n + ROOM]) for row, ids in enumerate(tokens) for n in range(0, len(ids) or 1, ROOM)]
        chunks.sort(key=lambda chunk: -len(chunk[1]))
        for start in range(0, len(chunks), size):
            rows, runs = zip(*chunks[start : start + size], strict=True)
            ids = np.array([[self.first, *run, self.last] + [0] * (len(runs[0]) - len(run)) for run in runs])
            yield torch.tensor(rows), torch.from_numpy(ids), torch.from_numpy((ids > 0).astype(np.int64))


def mean_states(summed, batches, texts):
    """[texts, width], from a function that sums each chunk's states."""
    sums, counts = torch.zeros(texts, 384), torch.zeros(texts, 1)
    for rows, ids, mask in batches:
        sums.index_add_(0, rows, summed(ids, mask))
        counts.index_add_(0, rows, mask.sum(1, keepdim=True).float())
    return sums / counts


def at_its_best(encoders, texts):
    """The job of encoding the texts, with whichever encoder and batch size is fastest on some of them."""
    chunker = Chunker()

    @torch.inference_mode()
    def job(encode, size, texts):
        return mean_states(encode, chunker(texts, size), len(texts))

    trials = {(encode, size): partial(job, encode, size, texts[:30]) for encode in encoders for size in (2, 4, 8, 32)}
    seconds = median_seconds(trials, rounds=2)
    return partial(job, *min(seconds, key=seconds.get), texts)


def summed_by(model, ids, mask):
    return (model(input_ids=ids, attention_mask=mask).last_hidden_state * mask[..., None]).sum(1).float()


def tuned_transformers(floats):
    load = partial(transformers.AutoModel.from_pretrained, DEFAULT_ENCODER, dtype=floats, add_pooling_layer=False)
    return [partial(summed_by, load(attn_implementation=kind)) for kind in ("sdpa", "eager")]


def onnx_sessions():
    """The published int8 graph, and one whose attention and norms are fused before it is quantised."""
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    def summed(session, ids, mask):
        """In numpy, or torch's threads would fight with its own."""
        inputs = {"input_ids": ids.numpy(), "attention_mask": mask.numpy(), "token_type_ids": 0 * ids.numpy()}
        return torch.from_numpy(np.einsum("ctw,ct->cw", session.run(None, inputs)[0], mask.numpy().astype(np.float32)))

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with TemporaryDirectory() as scratch:
        fused = optimize_model(hf_hub_download(_ONNX, "onnx/model.onnx"), "bert", num_heads=12, hidden_size=384).model
        floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(fused, path := Path(scratch, "int8.onnx"), per_channel=True, extra_options=floats)
        paths = hf_hub_download(_ONNX, "onnx/model_quantized.onnx"), path
        return [partial(summed, onnxruntime.InferenceSession(path, options)) for path in paths]


class TunedTraining:
    """MiniLM on chunks, with no dropout, mixed precision, and a head on the tokens' mean."""

    def __init__(self, labels, floats, rate=1e-4, chunks=16, attention="eager"):
        self.encoder = transformers.AutoModel.from_pretrained(
            DEFAULT_ENCODER, add_pooling_layer=False, attn_implementation=attention, **_NO_DROPOUT
        )
        self.head, self.chunker, self.rate, self.chunks = torch.nn.Linear(384, labels), Chunker(), rate, chunks
        self.autocast = partial(torch.autocast, "cpu", torch.bfloat16, enabled=floats == torch.bfloat16)
        groups = [{"params": self.encoder.parameters()}, {"params": self.head.parameters()}]
        self.optimiser = torch.optim.AdamW(groups, fused=True)

    def scores(self, texts):
        with self.autocast():
            means = mean_states(partial(summed_by, self.encoder), self.chunker(texts, self.chunks), len(texts))
        return self.head(means)

    def step(self, texts, labels, share_of_peak=1):
        torch.nn.functional.cross_entropy(self.scores(texts), torch.tensor(labels)).backward()
        torch.nn.utils.clip_grad_norm_([*self.encoder.parameters(), *self.head.parameters()], 1.0)
        for group, boost in zip(self.optimiser.param_groups, (1, 30), strict=True):  # the head starts from nothing
            group["lr"] = self.rate * boost * share_of_peak
        self.optimiser.step()
        self.optimiser.zero_grad()

    @torch.no_grad()
    def predict(self, texts):
        return self.scores(texts).argmax(1).numpy()


def tfidf_svm():
    """On the n-grams of `linear`, and at its tolerance, which is far quicker than the default."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    ngrams = {"ngram_range": (1, 2), "token_pattern": r"\w+", "min_df": 2, "max_features": 500_000}
    return make_pipeline(TfidfVectorizer(**ngrams, sublinear_tf=True, dtype=np.float32), LinearSVC(tol=0.3))


def longformer_config(**size):
    """Longformer-base. Speed does not depend on the weights, so none are downloaded."""
    shape = {"vocab_size": 50265, "max_position_embeddings": 4098, "type_vocab_size": 1, "attention_window": 512}
    return transformers.LongformerConfig(**shape | _NO_DROPOUT | size)


def peer(config, device, dtype=torch.float32):
    return transformers.AutoModelForSequenceClassification.from_config(config).to(device, dtype)


def peer_prediction(model, ids):
    @torch.inference_mode()
    def job():
        model.eval()(input_ids=ids, attention_mask=(ids != PADDING).long()).logits.cpu()

    return job


def peer_training(model, losses):
    """A step as transformers' Trainer takes it: gradients added up over the batches, clipping, and fused AdamW."""
    optimiser = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)

    def job():
        for loss in losses():
            loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    return job


def our_training(network, runtime, documents):
    """A step of the training loop with every weight trained, except those under a word layer."""
    frozen = set() if network.source is network.encoder else set(network.source.parameters())
    trained = [parameter for parameter in network.parameters() if parameter not in frozen]
    stepper = Stepper(Schedule("", [(5e-5, trained)], epochs=1, batch_size=len(documents)), runtime)
    rows, config = np.arange(len(documents)), None if frozen else network.encoder.config
    examples = Examples(documents, sparse.csr_array(np.eye(2, dtype=bool)[rows % 2]))
    budget = gradient_tokens(config, config.kinds.count("S"), runtime) if config else WORD_LAYER_TOKENS
    objective = FromTokens(
        Task(network, runtime, False, "accuracy", loss_named("cross-entropy", False, torch.ones(2))),
        examples,
        examples,
        budget,
        np.random.default_rng(0),
    )
    return lambda: stepper.step(lambda: objective.losses(rows), share_of_peak=1)
