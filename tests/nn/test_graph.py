import numpy as np
import pytest
import torch
from scipy import sparse

from wholedoc.nn.graph import Diffusion, Gcn, Graph, Links, States

DOCUMENTS, WORDS, WIDTH = 6, 4, 5


@pytest.fixture
def adjacency():
    """Symmetric, over the documents and then the words."""
    torch.manual_seed(0)
    upper = (torch.rand(DOCUMENTS + WORDS, DOCUMENTS + WORDS) - 0.4).relu().triu(1)
    return upper + upper.T


def graph_of(adjacency):
    def links(rows):
        return Links(*(sparse.csr_array(block.numpy()) for block in rows.split([DOCUMENTS, WORDS], dim=1)))

    return Graph(*map(links, adjacency.split([DOCUMENTS, WORDS])))


def read_by_its_own_documents(layers, adjacency, vectors):
    graph, start = graph_of(adjacency), States(*vectors.split([DOCUMENTS, WORDS]))
    return layers.eval()(start.documents, graph.documents, layers.settled(graph, start))


def means(adjacency, states):
    blocks = zip(adjacency.split([DOCUMENTS, WORDS], dim=1), states.split([DOCUMENTS, WORDS]), strict=True)
    return [block @ sent / (1 + block.sum(1, keepdim=True)) for block, sent in blocks]


def test_the_gcn_equals_the_published_formula_gradients_included(adjacency):
    gcn, vectors = Gcn(WIDTH, hidden=7), torch.randn(DOCUMENTS + WORDS, WIDTH)
    looped = adjacency + torch.eye(len(adjacency))
    normalised = looped / (looped.sum(1)[:, None] * looped.sum(1)).sqrt()
    expected = gcn.second(normalised @ gcn.first[0](normalised @ vectors).relu()).relu()[:DOCUMENTS]
    ours = read_by_its_own_documents(gcn, adjacency, vectors)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), gcn.first[0].weight) for each in (ours, expected)))


def test_the_typed_gcn_has_weights_for_each_kind_of_node_and_edge(adjacency):
    gcn, vectors = Gcn(WIDTH, typed=True, hidden=7), torch.randn(DOCUMENTS + WORDS, WIDTH)
    received = torch.cat([vectors, *means(adjacency, vectors)], dim=1)
    hidden = torch.cat([gcn.first[0](received[:DOCUMENTS]), gcn.first[1](received[DOCUMENTS:])]).relu()
    expected = gcn.second(torch.cat([hidden, *means(adjacency, hidden)], dim=1)).relu()[:DOCUMENTS]
    torch.testing.assert_close(read_by_its_own_documents(gcn, adjacency, vectors), expected)


def test_diffusion_tends_to_personalised_pagerank(adjacency):
    adjacency[:, DOCUMENTS:] = 0
    vectors, steps = torch.randn(DOCUMENTS + WORDS, WIDTH), adjacency / (1 + adjacency.sum(1, keepdim=True))
    expected = torch.linalg.solve(torch.eye(len(steps)) - 0.85 * steps, 0.15 * vectors)[:DOCUMENTS]
    torch.testing.assert_close(read_by_its_own_documents(Diffusion(WIDTH, steps=60), adjacency, vectors), expected)


@pytest.mark.parametrize("layers", [Diffusion(WIDTH), Gcn(WIDTH), Gcn(WIDTH, typed=True)])
def test_a_document_without_edges_owes_nothing_to_the_graph(adjacency, layers):
    alone = Links(*(sparse.csr_array((1, size), dtype=np.float32) for size in (DOCUMENTS, WORDS)))
    starts = [States(torch.randn(DOCUMENTS, WIDTH), torch.randn(WORDS, WIDTH)) for _ in range(2)]
    vector = torch.randn(1, WIDTH)
    first, second = (layers.eval()(vector, alone, layers.settled(graph_of(adjacency), start)) for start in starts)
    assert first.any()
    assert torch.equal(first, second)
