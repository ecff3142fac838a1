"""Each fast form of a block, against the plain one."""

import pytest
import torch

from wholedoc.nn import Block, attend
from wholedoc.nn.block import ACTIVATIONS
from wholedoc.nn.packed import Int8Block, Int8Linear, Levels, PackedBlock, Seen
from wholedoc.training.runtime import has_onednn, native_formats

MASK = torch.arange(24) < torch.tensor([24, 17, 1])[:, None]

needs_int8 = pytest.mark.skipif("int8" not in native_formats("cpu"), reason="this CPU has no AVX2")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(found, expected):
    return float((found.float() - expected).norm() / expected.norm())


@pytest.mark.parametrize("mask", [None, MASK, MASK.flip(1), MASK & torch.tensor([True, False, True])[:, None]])
@pytest.mark.parametrize("sharpness", [1, 60])  # 60 overflows the quick way
def test_attention_in_bf16_equals_that_in_fp32_with_its_gradients(mask, sharpness):
    rounded = (torch.randn(3, 3, 24, 32) * torch.tensor([sharpness, 1, 1]).view(3, 1, 1, 1)).bfloat16()
    results, upstream = [], torch.randn(3, 24, 32)
    for inputs in rounded.requires_grad_(), rounded.detach().float().requires_grad_():
        mixed = attend(*inputs, mask, heads=4)
        results.append((mixed.detach(), torch.autograd.grad((mixed * upstream).sum(), inputs)[0]))
    for found, expected in zip(*results, strict=True):
        assert error(found, expected) < 0.02


@pytest.mark.parametrize(("floats", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.01)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@torch.no_grad()
def test_a_packed_block_equals_the_plain_one(floats, tolerance, activation):
    if not has_onednn(floats):
        pytest.skip("oneDNN has no kernel for it on this CPU")
    block, x = Block(32, 4, activation=activation), torch.randn(3, 24, 32)
    assert error(PackedBlock(block, floats)(x, MASK), block(x, MASK)) < tolerance


def seen_by(block, x):
    seen = {}
    for name in "qkv", "mix", "up", "down":
        getattr(block, name).register_forward_pre_hook(lambda _, x, name=name: seen.update({name: Seen.of(x[0])}))
    block(x)
    return dict(seen)


@needs_int8
@pytest.mark.parametrize("activation", ACTIVATIONS)
@torch.no_grad()
def test_an_int8_block_follows_the_plain_one_despite_a_loud_feature_and_neuron(activation):
    block, (sample, x) = Block(64, 4, activation=activation), torch.randn(2, 30, 24, 64)
    sample[..., 5] += 20
    x[..., 5] += 20
    block.up.weight[7] *= 300
    block.down.weight[:, 7] /= 300
    quantised, expected = Int8Block(block, seen_by(block, sample), torch.float32), block(x)
    centre = expected.mean((0, 1))
    assert error(quantised(x) - centre, expected - centre) < 0.015


@needs_int8
def test_the_largest_int8_products_do_not_overflow():
    weight = torch.cat([torch.ones(1, 64), -torch.ones(1, 64), torch.randn(30, 64)])
    x = torch.cat([torch.full((1, 64), 255.0), 255.0 * torch.randint(2, (40, 64))])
    levels = Levels(torch.zeros(64), torch.ones(64))
    rounded = Int8Linear(weight, torch.zeros(32), levels, Seen.of(x), torch.float32)
    assert error(rounded(x)[:, :2], x @ weight[:2].T) < 0.005
    assert error(rounded(x), x @ weight.T) < 0.005


@needs_int8
@torch.no_grad()
def test_an_input_beyond_the_int8_range_is_clipped_and_does_not_wrap_round():
    block = Block(32, 4)
    levels = Int8Block(block, seen_by(block, torch.randn(9, 24, 32)), torch.float32).qkv.levels
    assert levels(torch.tensor([[-1e6], [1e6]]).expand(2, 32)).tolist() == [[0] * 32, [255] * 32]
