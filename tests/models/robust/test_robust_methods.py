"""Each baseline against its equations, written with dense matrices and loops."""

from copy import deepcopy
from itertools import product

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity, logsigmoid, normalize, softplus

from small_data import random_matrix, training_set
from steadyrec.models.components import Context
from steadyrec.models.devices import seeded
from steadyrec.models.evidence import Inputs
from steadyrec.models.methods import recipe_for
from steadyrec.models.robust.graphda import GraphDASettings
from steadyrec.models.robust.invcf import distance_correlation
from steadyrec.models.training import Trainer

USERS, ITEMS = 14, 11
MATRIX = torch.tensor(random_matrix(USERS, ITEMS, density=0.3))
DEGREES = torch.cat([MATRIX.sum(1), MATRIX.sum(0)])


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0):
        yield


def built(method, **settings):
    context = Context(training_set(MATRIX.numpy()), Inputs(), torch.device("cpu"), np.random.default_rng(0), 6)
    trainer = Trainer(context, recipe_for(method, {"layers": 2} | settings).model)
    return trainer.network, next(trainer.sampler.epoch(20))


def symmetric(block):
    adjacency = torch.zeros(USERS + ITEMS, USERS + ITEMS)
    adjacency[:USERS, USERS:] = block
    return adjacency + adjacency.T


def normalised(block):
    adjacency = symmetric(block)
    return adjacency / torch.outer(adjacency.sum(1), adjacency.sum(1)).sqrt()


def layer_sum(adjacency, table):
    return table + adjacency @ table + adjacency @ adjacency @ table


def assert_same_with_gradients(actual, expected, parameters):
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-5)
    probe = torch.rand_like(actual)
    gradients = [torch.autograd.grad((each * probe).sum(), parameters) for each in (actual, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("steep", [False, True])
def test_apda_weighs_each_neighbour_by_its_distance(steep):
    backbone = built("apda", residual=0.3, similarity_weight=0.8, steep_weights=steep)[0].backbone.eval()
    layers, start = [backbone.table], normalize(backbone.table)
    for _ in range(2):
        units = normalize(layers[-1] + 0.3 * start)
        weights = (2 - 2 * 0.8 * units @ units.T).detach() / 1.1
        weights = weights.exp() * softplus(weights) / 2 if steep else weights
        layers.append((normalised(MATRIX) * weights) @ units + 0.3 * (units - start))
    assert_same_with_gradients(backbone.encode(backbone.table, backbone.graph), sum(layers), backbone.table)


@pytest.mark.parametrize("epoch", [1, 5])
def test_drgnn_reweights_edges_and_adds_the_nearest_item_in_training_only(epoch):
    network, batch = built("drgnn", robust_temperature=0.2, added_share=0.3, added_sample=1.0)
    network.start_epoch(epoch)
    backbone, units = network.backbone, normalize(network.backbone.table.detach())
    added, share = torch.zeros_like(MATRIX), 0.0
    if epoch == 5:
        distances = torch.cdist(*(units / DEGREES[:, None]).split([USERS, ITEMS]))
        added, share = torch.eye(ITEMS)[distances.masked_fill(MATRIX > 0, torch.inf).argmin(1)], 0.3
    user_degrees = DEGREES[:USERS, None]
    terms = torch.exp(-(units[:USERS] @ units[USERS:].T) / (0.2 * (user_degrees * DEGREES[USERS:]).sqrt()))
    first, second = (1 - share) * MATRIX + share * added, (1 - share) * MATRIX + share * user_degrees * added
    weights = first * terms / ((first * second * terms).sum(1, keepdim=True) / user_degrees)

    expected = layer_sum(normalised(MATRIX + added) * symmetric(weights), backbone.table)
    assert_same_with_gradients(backbone(backbone.table, batch)[0], expected, backbone.table)
    torch.testing.assert_close(network.part().user_vectors, layer_sum(normalised(MATRIX), backbone.table)[:USERS])


def test_drgnn_does_not_overflow_at_a_low_temperature():
    network, batch = built("drgnn", robust_temperature=1e-4)
    assert network(batch).isfinite()


def test_graphda_links_each_node_to_its_best_of_both_sides():
    vectors = torch.randn(USERS + ITEMS, 3)
    scores, users, items = vectors @ vectors.T, range(USERS), range(USERS, USERS + ITEMS)
    expected = set()
    for nodes, others, count in (users, items, 6), (items, users, 3), (users, users, 2), (items, items, 1):
        for node in nodes:
            best = sorted(set(others) - {node}, key=lambda other: -scores[node, other])[:count]
            expected |= {tuple(sorted((node, other))) for other in best if nodes is others or scores[node, other] > 0}
    settings = GraphDASettings(items_per_user=6, users_per_item=3, users_per_user=2, items_per_item=1)
    assert list(map(tuple, settings.redrawn_edges(*vectors.split([USERS, ITEMS])))) == sorted(expected)


def test_graphda_propagates_over_what_pretraining_learned():
    only_best = {"items_per_user": 1, "users_per_item": 0, "users_per_user": 0, "items_per_item": 0}
    graph = built("graphda", pretraining_epochs=60, **only_best)[0].backbone.graph
    assert graph.degrees[:USERS].tolist() == [1] * USERS
    assert MATRIX[range(USERS), graph.neighbours[:USERS] - USERS].mean() > 0.9


def literal_distance_correlation(left, right):
    centring = torch.eye(len(left)) - 1 / len(left)
    first, second = (centring @ (rows[:, None] - rows).norm(dim=2) @ centring for rows in (left, right))
    return ((first * second).sum() / (first.norm() * second.norm())).sqrt()


def test_distance_correlation_sees_dependence_that_is_not_linear():
    left, unrelated = torch.randn(2, 300, 1)
    assert distance_correlation(left, 5 - 2 * left) == pytest.approx(1, abs=1e-3)
    assert distance_correlation(left, left.square()) > 0.45 > 0.2 > distance_correlation(left, unrelated)
    assert distance_correlation(left, torch.ones_like(left)) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("in_batch", [True, False])
def test_invcf_adds_its_four_terms(in_batch):
    weights = {"popularity_weight": 0.5, "invariance_weight": 0.3, "independence_weight": 2.0}
    network, batch = built("invcf", softmax_temperature=0.4, in_batch=in_batch, **weights)
    loss, (users, positives, _) = network.ranking_loss, batch.triples
    drawn = deepcopy(loss.context.generator).integers(USERS, USERS + ITEMS, 256)
    items = positives if in_batch else np.concatenate([positives, drawn])
    for one, other in product(range(USERS + ITEMS), repeat=2):
        shares_a_vector = DEGREES[one] == DEGREES[other] and (one < USERS) == (other < USERS)
        assert (loss.classes[one] == loss.classes[other]) == shares_a_vector

    def softmax(left, right):
        terms = torch.exp(normalize(left) @ normalize(right).T / 0.4)
        totals = terms.sum(1) if in_batch else terms.diagonal() + terms[:, len(left) :].sum(1)
        return -(terms.diagonal() / totals).log().mean()

    p, q = (layer_sum(normalised(MATRIX), table) for table in (network.backbone.table, loss.table[loss.classes]))
    joined = softmax(torch.hstack([q[users], p[users]]), torch.hstack([q[items], p[items]]))
    swapped = softmax(torch.hstack([q[np.roll(users, 1)], p[users]]), torch.hstack([q[np.roll(items, 2)], p[items]]))
    dependence = sum(literal_distance_correlation(p[nodes], q[nodes]) for nodes in (users, positives))
    expected = (
        softmax(p[users], p[items]) + 0.5 * softmax(q[users], q[items]) + 0.3 * (joined + swapped) + 2 * dependence
    )
    assert_same_with_gradients(network(batch), expected, [network.backbone.table, loss.table])


def literal_bod(network, batch):
    """The weighted BPR, the weighted alignment, and the uniformity."""
    vectors, ranking, alignment = layer_sum(normalised(MATRIX), network.backbone.table), 0, 0
    for user, positive, negative in vectors[torch.tensor(batch.triples.T)]:
        high, low = (network.ranking_loss.weigher(torch.cat([user, item]).detach())[0] for item in (positive, negative))
        ranking -= logsigmoid(high * user @ positive - low * user @ negative) / len(batch)
        alignment += high * (user / user.norm() - positive / positive.norm()).square().sum() / len(batch)
    spreads = [
        (-2 * torch.pdist(normalize(vectors[batch.triples[side]])) ** 2).exp().mean().log() for side in (0, 0, 1, 2)
    ]
    return ranking, alignment, sum(spreads) / 4


def test_bod_trains_the_vectors_on_weighted_pairs():
    network, batch = built("bod", uniformity_weight=0.7)
    ranking, alignment, spread = literal_bod(network, batch)
    assert_same_with_gradients(network(batch), ranking + alignment + 0.7 * spread, network.backbone.table)


def test_bod_trains_the_weights_to_match_two_gradients():
    network, batch = built("bod", weigher_every=1)
    table, weigher = network.backbone.table, list(network.ranking_loss.weigher.parameters())

    def mismatch():
        return network.ranking_loss.mismatch(batch.gather(network.backbone(table, batch)[0]))

    first, second = (torch.autograd.grad(each, table, create_graph=True)[0] for each in literal_bod(network, batch)[:2])
    columns = product((slice(USERS), slice(USERS, None)), range(6))
    expected = sum(1 - cosine_similarity(first[column], second[column], dim=0) for column in columns)
    assert_same_with_gradients(mismatch(), expected, weigher)

    for _ in range(5):
        network(batch).backward()
    assert mismatch() < expected
    assert all(parameter.grad is None for parameter in weigher)
