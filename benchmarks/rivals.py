"""One prediction or one training step, of ours and of the peers, as jobs to time."""

import numpy as np
import torch
import transformers
from scipy import sparse

from wholedoc.training.loop import Schedule, Stepper
from wholedoc.training.losses import loss_named
from wholedoc.training.objectives import Examples, FromTokens, Task
from wholedoc.training.plan import WORD_LAYER_TOKENS, gradient_tokens


def longformer_config(**size):
    """Longformer-base. Speed does not depend on the weights, so none are downloaded."""
    shape = {"vocab_size": 50265, "max_position_embeddings": 4098, "type_vocab_size": 1, "attention_window": 512}
    return transformers.LongformerConfig(**shape | size)


def peer(config, device, dtype=torch.float32):
    return transformers.AutoModelForSequenceClassification.from_config(config).to(device, dtype)


def peer_prediction(model, ids):
    @torch.inference_mode()
    def job():
        model.eval()(input_ids=ids, attention_mask=torch.ones_like(ids)).logits.cpu()

    return job


def peer_training(model, ids, autocast=None):
    """A step as transformers' Trainer takes it: dropout on, clipping, and fused AdamW."""
    optimiser = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)
    labels = torch.arange(len(ids), device=ids.device) % 2

    def job():
        with torch.autocast(ids.device.type, autocast, enabled=autocast is not None):
            loss = model.train()(input_ids=ids, attention_mask=torch.ones_like(ids), labels=labels).loss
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
    budget = gradient_tokens(config, config.kinds.count("S"), runtime.activation_bytes) if config else WORD_LAYER_TOKENS
    objective = FromTokens(
        Task(network, runtime, False, "accuracy", loss_named("cross-entropy", False, torch.ones(2))),
        examples,
        examples,
        budget,
        np.random.default_rng(0),
    )
    return lambda: stepper.step(objective.losses(rows), share_of_peak=1)
