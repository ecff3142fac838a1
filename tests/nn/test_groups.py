import numpy as np
import pytest
import torch

from wholedoc.core.arrays import filled
from wholedoc.nn import Groups, Packing, pooling
from wholedoc.text.segments import section_lengths

CPU = torch.device("cpu")


@pytest.mark.parametrize("seed", range(10))
def test_buckets_equal_a_loop_over_groups(seed):
    lengths = np.random.default_rng(seed).integers(1, 40, size=30)
    rows = torch.randn(lengths.sum(), 3, generator=torch.Generator().manual_seed(seed))
    groups, apart = Groups.of(lengths, Packing(CPU, 32 + 20 * seed, 1 + seed % 8)), rows.split(lengths.tolist())
    centred = groups.map(lambda x, mask: x - pooling.masked_mean(x, mask)[:, None], rows)
    torch.testing.assert_close(centred, torch.cat([x - x.mean(0) for x in apart]))
    torch.testing.assert_close(groups.reduce(pooling.last, rows), torch.stack([x[-1] for x in apart]))


def test_short_groups_are_not_padded_to_a_long_one():
    assert len(Groups.of(np.array([1] * 200 + [500]), Packing(CPU)).rows_of_slots) == 700


def test_batches_are_filled_to_the_budget():
    assert [[3, 4, 20, 5, 5, 1][part] for part in filled([3, 4, 20, 5, 5, 1], 10)] == [[3, 4], [20], [5, 5], [1]]


def test_sections_are_even():
    assert [section_lengths(n) for n in (1, 512, 513, 1100)] == [[1], [512], [256, 257], [366, 367, 367]]
