import pytest
import torch

from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec, choices
from wholedoc.models.neural.assembly import pooler_for
from wholedoc.nn import pooling


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("name", choices("pooler"))
def test_absent_segments_take_no_part(name, multi_label):
    torch.manual_seed(0)
    pooler, vectors = pooler_for(Spec(pooler=name), 8, Labels((1, 2, 3), multi_label)).eval(), torch.randn(1, 5, 8)
    head, mask = torch.nn.Linear(pooler.features, 3), torch.tensor([[True, True, True, False, False]])
    vectors[:, 3:] = 100
    torch.testing.assert_close(pooler(vectors, mask, head), pooler(vectors[:, :3], mask[:, :3], head))


def test_attentive_pooling_follows_the_papers_formula():
    torch.manual_seed(0)
    pool, c = pooling.Attentive(8), torch.randn(5, 8)
    a = torch.softmax(torch.tanh((c @ pool.project.weight.T + pool.project.bias) @ pool.query.weight[0]), 0)
    torch.testing.assert_close(pool(c[None], torch.ones(1, 5, dtype=torch.bool))[0], a @ c)


POSTERIORS = torch.tensor([[[0.98, 0.01, 0.01], [0.3, 0.6, 0.1], [0.3, 0.4, 0.3]]])
ALL = torch.ones(1, 3, dtype=torch.bool)


def test_the_average_is_the_mean_of_the_segments_probabilities():
    single, multi = (pooling.PosteriorPooler(3, multi_label).eval() for multi_label in (False, True))
    torch.testing.assert_close(single(POSTERIORS, ALL, torch.log).softmax(1), POSTERIORS.mean(1))
    torch.testing.assert_close(multi(POSTERIORS, ALL, torch.logit).sigmoid(), POSTERIORS.mean(1))


def test_a_vote_goes_to_the_majority_and_a_tie_to_the_higher_mean():
    single, multi = (pooling.PosteriorPooler(3, multi_label, vote=True).eval() for multi_label in (False, True))
    assert single(POSTERIORS, ALL, torch.log).argmax() == 1
    assert single(POSTERIORS[:, :2], ALL[:, :2], torch.log).argmax() == 0
    assert (multi(POSTERIORS, ALL, torch.logit) < 0).all()  # though the first label's mean is above a half
