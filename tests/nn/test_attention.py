import pytest
import torch
from torch import nn

from wholedoc.nn import EncoderLayer, MultiHeadAttention, SingleHeadAttention


@pytest.fixture(autouse=True)
def in_float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def formula(x, z, wq, wk, wv, seen):
    scores = (x @ wq) @ (z @ wk).mT / wq.shape[1] ** 0.5
    weights = scores.exp() * seen
    return weights / weights.sum(-1, keepdim=True) @ (z @ wv)


def matrices(layer):
    return layer.query.weight.T, layer.key.weight.T, layer.value.weight.T


def assert_same_with_gradients(ours, theirs, inputs):
    direction = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs, atol=1e-12, rtol=0)
    gradients = (torch.autograd.grad(output, inputs, direction) for output in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-12, rtol=0)


def masks(batch, kind, queries=4):
    """The arguments that hide some of 6 keys, and which pairs they let through."""
    real, causal = torch.rand(*batch, 6) < 0.6, torch.ones(queries, 6, dtype=torch.bool).tril()
    real[..., 0] = True
    return {
        None: ({}, 1),
        "keys": ({"mask": real}, real[..., None, :]),
        "pairs": ({"pairs": causal}, causal),
        "both": ({"mask": real, "pairs": causal}, real[..., None, :] & causal),
    }[kind]


@pytest.mark.parametrize("kind", [None, "keys", "pairs", "both"])
@pytest.mark.parametrize("batch", [(), (4,), (2, 3)])
def test_one_head_follows_the_formula(batch, kind):
    layer, (mask, seen) = SingleHeadAttention(5, n_latent=3, n_out=7), masks(batch, kind)
    x, z = torch.randn(*batch, 4, 5, requires_grad=True), torch.randn(*batch, 6, 5, requires_grad=True)
    assert_same_with_gradients(layer(x, z, **mask), formula(x, z, *matrices(layer), seen), [x, z, *layer.parameters()])


@pytest.mark.parametrize("kind", [None, "keys", "pairs", "both"])
@pytest.mark.parametrize("batch", [(), (4,)])
def test_several_heads_are_single_ones_side_by_side(batch, kind):
    layer, (mask, seen) = MultiHeadAttention(5, heads=2, n_latent=6, n_out=7), masks(batch, kind)
    x, z = torch.randn(*batch, 4, 5, requires_grad=True), torch.randn(*batch, 6, 5, requires_grad=True)
    heads = zip(*(matrix.chunk(2, dim=1) for matrix in matrices(layer.attention)), strict=True)
    expected = torch.cat([formula(x, z, *head, seen) for head in heads], dim=-1) @ layer.mix.weight.T
    assert_same_with_gradients(layer(x, z, **mask), expected, [x, z, *layer.parameters()])


@pytest.mark.parametrize("batch", [(), (3,)])
def test_the_encoder_layer_follows_the_formula(batch):
    layer, (mask, seen) = EncoderLayer(8, heads=2), masks(batch, "both", 6)
    x = torch.randn(*batch, 6, 8, requires_grad=True)
    with_one = torch.cat([x, torch.ones(*batch, 6, 1)], dim=-1)  # which takes in the bias
    qkv = torch.cat([layer.qkv.weight.T, layer.qkv.bias[None]]).chunk(6, dim=1)
    attended = torch.cat([formula(with_one, with_one, *qkv[head::2], seen) for head in range(2)], dim=-1)
    middle = layer.attention_norm(x + layer.mix(attended))
    expected = layer.output_norm(middle + layer.down(nn.functional.gelu(layer.up(middle))))
    assert_same_with_gradients(layer(x, **mask), expected, [x, *layer.parameters()])


def test_the_layers_stack_and_attend_to_their_input_by_default():
    first, x = SingleHeadAttention(5, n_out=8), torch.randn(6, 5)
    stack = nn.Sequential(first, MultiHeadAttention(8, 2), EncoderLayer(8, 4))
    torch.testing.assert_close(first(x), first(x, x))
    torch.testing.assert_close(stack(x), stack(x[None])[0])
    assert [name for name, _ in first.named_parameters()] == ["query.weight", "key.weight", "value.weight"]


def test_a_query_that_sees_nothing_gets_zeros_and_finite_gradients():
    x = torch.randn(2, 3, 4, requires_grad=True)
    y = SingleHeadAttention(4)(x, mask=torch.tensor([[True, True, False], [False] * 3]))
    assert y[0].all() and not y[1].any()
    assert torch.autograd.grad(y.sum(), x)[0].isfinite().all()


def test_dropout_acts_on_the_inputs_and_only_in_training():
    layer, x = SingleHeadAttention(4, dropout=0.5), torch.randn(3, 4)
    torch.manual_seed(1)
    dropped = nn.functional.dropout(x, 0.5)
    torch.manual_seed(1)
    torch.testing.assert_close(layer(x), formula(dropped, dropped, *matrices(layer), 1))
    torch.testing.assert_close(layer.eval()(x), formula(x, x, *matrices(layer), 1))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="among 3 heads"):
        MultiHeadAttention(8, heads=3)
    with pytest.raises(ValueError, match="given as `pairs`"):
        SingleHeadAttention(4)(torch.randn(3, 4), mask=torch.ones(3, 3, dtype=torch.bool))
    with pytest.raises(TypeError, match="boolean"):
        SingleHeadAttention(4)(torch.randn(3, 4), mask=torch.ones(3))
