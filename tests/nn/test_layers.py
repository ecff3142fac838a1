"""The label graph, the word layers and the losses, each against a plain reference."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from wholedoc.nn import LabelAttention, MagnetHead
from wholedoc.nn.words import BiLstm, Convolution
from wholedoc.training.losses import loss_named

LENGTHS = [7, 1, 4]
MASK = torch.arange(7) < torch.tensor(LENGTHS)[:, None]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_label_attention_equals_the_papers_pairwise_form():
    layer, labels, adjacency = LabelAttention(4, 6, heads=3), torch.randn(5, 4), torch.randn(5, 5)
    heads = []
    for w, a in zip(layer.weights, layer.sides, strict=True):
        z = labels @ w
        pairs = torch.cat([z[:, None].expand(5, 5, 6), z[None].expand(5, 5, 6)], dim=-1)
        heads.append(torch.tanh(F.leaky_relu(pairs @ a.T.flatten(), 0.2) * adjacency) @ z)
    torch.testing.assert_close(layer(labels, adjacency), F.leaky_relu(torch.stack(heads).mean(0), 0.2))
    assert not layer.weights[0].allclose(layer.weights[1])


def test_the_folded_head_scores_as_the_graph_does():
    head, features = MagnetHead(torch.randn(5, 4), torch.rand(5, 5), features=3), torch.randn(2, 3)
    head.bias.data.normal_()
    torch.testing.assert_close(head.folded()(features), head(features))


@pytest.mark.parametrize("final", [True, False])
def test_the_bilstm_equals_torchs_on_each_segment_alone(final):
    ours, theirs, words = BiLstm(3, 2, final), nn.LSTM(3, 2, bidirectional=True), torch.randn(3, 7, 3)
    forwards, backwards = (lstm.state_dict() for lstm in ours.directions)
    theirs.load_state_dict(forwards | {f"{name}_reverse": value for name, value in backwards.items()})
    alone = [theirs(segment[:length]) for segment, length in zip(words, LENGTHS, strict=True)]
    expected = [ends.flatten() if final else states.amax(0) for states, (ends, _) in alone]
    torch.testing.assert_close(ours(words, MASK), torch.stack(expected))


def test_the_convolution_equals_torchs_on_each_segment_alone():
    layer, words = Convolution(3, 4), torch.randn(3, 7, 3)
    kernel, bias = layer.filters.weight.view(4, 5, 3).mT, layer.filters.bias
    alone = [F.conv1d(segment[:n].T, kernel, bias, padding=2) for segment, n in zip(words, LENGTHS, strict=True)]
    torch.testing.assert_close(layer(words, MASK), torch.stack([maps.relu().amax(1) for maps in alone]))


def test_the_losses_follow_their_papers():
    scores, targets, counts = 3 * torch.randn(4, 3), torch.eye(3)[[0, 1, 2, 0]], torch.tensor([50.0, 5, 1])
    p, q, weights = scores.sigmoid(), scores.softmax(1), (1 - 0.9) / (1 - 0.9**counts)
    weights, shifted = weights / weights.mean(), (p - 0.05).clamp(min=0)
    expected = {
        ("class-balanced", True): weights * torch.where(targets > 0, (1 - p) ** 2 * p.log(), p**2 * (1 - p).log()),
        ("class-balanced", False): weights * targets * (1 - q) ** 2 * q.log(),
        ("asymmetric", True): torch.where(targets > 0, p.log(), shifted**4 * (1 - shifted).log()),
    }
    for setting, terms in expected.items():
        torch.testing.assert_close(loss_named(*setting, counts)(scores, targets), -terms.sum(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["class-balanced", "asymmetric"])
def test_the_losses_stay_finite_when_scores_are_sure(name):
    scores = torch.tensor([[200.0, -200], [-200, 200]], requires_grad=True)
    loss = loss_named(name, True, torch.tensor([2.0, 0]))(scores, torch.tensor([[1.0, 0], [1, 0]]))
    assert loss.isfinite() and torch.autograd.grad(loss, scores)[0].isfinite().all()
