"""Each method's whole loss, and its gradients, against a literal version of its equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import plain
from plain_methods import PlainMethods
from small_data import random_matrix, training_set
from steadyrec.models.components import Context
from steadyrec.models.evidence import Edits, Inputs, TextVectors
from steadyrec.models.invgcllm import scores
from steadyrec.models.methods import recipe_for
from steadyrec.models.network import Network
from steadyrec.ops import kernels
from steadyrec.ops.sampling import TripleSampler

USERS, ITEMS = 30, 20
TRAIN = training_set(random_matrix(USERS, ITEMS))
MATRIX = plain.adjacency(TRAIN.edge_users, TRAIN.edge_items, (USERS, ITEMS))
BATCH = next(TripleSampler(TRAIN.matrix, np.random.default_rng(0), torch.device("cpu")).epoch(40))
TRIPLES = torch.tensor(BATCH.triples)
SIDES = TRIPLES[0].unique(), TRIPLES[1].unique()
REMOVED = np.arange(0, TRAIN.matrix.nnz, 9)
TEXT = TextVectors(*(np.random.default_rng(1).normal(size=(size, 12)).astype(np.float32) for size in (USERS, ITEMS)))


def context_of(dimensions=16):
    torch.manual_seed(0)
    inputs = Inputs(TEXT, Edits.of(TRAIN, REMOVED))
    return Context(TRAIN, inputs, torch.device("cpu"), np.random.default_rng(0), dimensions)


LITERAL = PlainMethods(context_of())


@pytest.fixture(autouse=True, params=["kernels", "torch"])
def _each_path(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(kernels, "suit", lambda *_: False)


def network_of(method, **settings):
    network = Network(context_of(), recipe_for(method, settings).model)
    network.start_epoch(1)
    return network, network.backbone.table


def check(network, literal_loss):
    """Both versions start from one random state, and so see the same noise."""
    torch.manual_seed(1)
    fast = network(BATCH)
    torch.manual_seed(1)
    plain.assert_same_with_gradients(fast, literal_loss(), network.parameters())


def graph_of(edges):
    return plain.adjacency(TRAIN.edge_users[edges], TRAIN.edge_items[edges], (USERS, ITEMS))


def both_sides(first, second, temperature, others="batch"):
    pools = second.split([USERS, ITEMS]) if others == "all" else [second[side] for side in SIDES]
    return sum(
        plain.info_nce(first[side], second[side], pool, temperature) for side, pool in zip(SIDES, pools, strict=True)
    )


@pytest.mark.parametrize(("method", "layers"), [("lightgcn", 3), ("mf", 0)])
def test_bpr(method, layers):
    network, table = network_of(method, layers=layers)
    check(network, lambda: plain.bpr(plain.lightgcn(MATRIX, table, layers), *TRIPLES))


def test_bpr_is_finite_at_a_huge_gap():
    network, _ = network_of("mf")
    vectors = (torch.randn(USERS + ITEMS, 16) * 100).requires_grad_()
    loss = network.ranking_loss(vectors, BATCH)
    assert loss > 1e3
    assert torch.autograd.grad(loss, vectors)[0].isfinite().all()


def test_lrgccf():
    network, table = network_of("lrgccf", layers=2)
    looped = plain.adjacency(TRAIN.edge_users, TRAIN.edge_items, (USERS, ITEMS), self_loops=True)
    check(network, lambda: plain.bpr(torch.cat(plain.layers(looped, table, 2), dim=1), *TRIPLES))


def test_sampled_softmax():
    network, table = network_of("lightgcn", layers=2, loss="softmax", negatives=7, softmax_temperature=0.1)
    vectors, drawn = plain.lightgcn(MATRIX, table, 2), np.random.default_rng(0).integers(USERS, USERS + ITEMS, 7)
    users, positives = vectors[TRIPLES[0]], vectors[TRIPLES[1]]
    logits = torch.cat([plain.paired_cosines(users, positives)[:, None], plain.cosines(users, vectors[drawn])], dim=1)
    check(network, lambda: -(logits / 0.1).log_softmax(1)[:, 0].mean())


def test_directau():
    network, table = network_of("directau", layers=2, uniformity_weight=1.5)
    users, items = normalize(plain.lightgcn(MATRIX, table, 2))[TRIPLES[:2]]
    spread = sum(torch.pdist(side).square().mul(-2).exp().mean().log() for side in (users, items)) / 2
    check(network, lambda: (users - items).norm(dim=1).square().mean() + 1.5 * spread)


@pytest.mark.parametrize("others", ["batch", "all"])
def test_sgl(others):
    network, table = network_of("sgl", layers=2, contrast_weight=0.3, edge_dropout=0.3, contrast_with=others)
    kept = [graph.edges.unique().numpy() for graph in network.backbone.thinned]
    assert all(0.55 < len(edges) / TRAIN.matrix.nnz < 0.85 for edges in kept)
    views = [plain.lightgcn(graph_of(edges), table, 2) for edges in kept]
    check(
        network, lambda: plain.bpr(plain.lightgcn(MATRIX, table, 2), *TRIPLES) + 0.3 * both_sides(*views, 0.2, others)
    )


@pytest.mark.parametrize("layers", [0, 1, 3])
@pytest.mark.parametrize("others", ["batch", "all"])
def test_simgcl(others, layers):
    network, _ = network_of("simgcl", layers=layers, contrast_weight=0.3, contrast_size=25, contrast_with=others)
    check(network, lambda: LITERAL.simgcl(network, BATCH))


def test_xsimgcl():
    network, table = network_of("xsimgcl", layers=2, contrast_weight=0.3, temperature=0.2)

    def literal():
        layers = plain.layers(MATRIX, table, 2, lambda _: network.backbone.noise.unsigned())
        return plain.bpr(sum(layers[1:]), *TRIPLES) + 0.3 * both_sides(sum(layers[1:]), layers[1], 0.2)

    check(network, literal)


def test_lightgcl():
    network, table = network_of("lightgcl", layers=2, contrast_weight=0.3, temperature=0.2, view_rank=12)
    left, values, right = torch.linalg.svd(MATRIX.to_dense()[:USERS, USERS:], full_matrices=False)
    low_rank = left[:, :12] * values[:12] @ right[:12]
    layers = plain.layers(MATRIX, table, 2)
    main = sum(layers)
    view = table + sum(torch.cat([low_rank @ layer[USERS:], low_rank.T @ layer[:USERS]]) for layer in layers[:-1])
    logits = [view[side] @ main[side].T / 0.2 for side in SIDES]
    contrast = sum((each.logsumexp(1) - each.diagonal().clamp(-5, 5)).mean() for each in logits)
    check(network, lambda: plain.bpr(main, *TRIPLES) + 0.3 * contrast)


def test_rlmrec_con():
    network, _ = network_of("rlmrec-con", layers=2, alignment_weight=0.3, alignment_temperature=0.5)
    check(network, lambda: LITERAL.rlmrec_con(network, BATCH))


def test_rlmrec_gen():
    network, table = network_of("rlmrec-gen", layers=2, alignment_weight=0.3, alignment_temperature=0.5, mask_ratio=0.2)
    fast, alignment = network(BATCH), network.alignment
    assert [len(nodes) for nodes in alignment.masked] == [6, 4]
    masked = torch.isin(torch.arange(USERS + ITEMS), torch.cat(alignment.masked))
    vectors = plain.lightgcn(MATRIX, torch.where(masked[:, None], alignment.token, table), 2)
    recovery = sum(
        plain.info_nce(decode(vectors[nodes]), alignment.text[nodes], alignment.text[nodes], 0.5)
        for decode, nodes in zip(alignment.decoders, alignment.masked, strict=True)
    )
    plain.assert_same_with_gradients(fast, plain.bpr(vectors, *TRIPLES) + 0.3 * recovery, network.parameters())


def test_cllmr_training():
    settings = {"alignment_weight": 0.3, "alignment_temperature": 0.5, "elbo_weight": 0.1, "spectrum_rank": 4}
    network, _ = network_of("cllmr", layers=2, alignment_size=9, **settings)
    check(network, lambda: LITERAL.cllmr(network, BATCH))


@pytest.mark.parametrize("loss", ["bpr", "softmax", "directau"])
def test_cllmr_loses_nothing_by_gating_only_the_nodes_that_a_loss_reads(loss):
    few = replace(BATCH, triples=BATCH.triples[:, :5], edges=BATCH.edges[:5])
    (sparing, _), (whole, _) = (network_of("cllmr", loss=loss, spectrum_rank=4) for _ in range(2))
    whole.load_state_dict(sparing.state_dict())
    gate_all = whole.alignment.forward
    whole.alignment.forward = lambda vectors, batch: gate_all(vectors, replace(batch, read=None))
    found = []
    for network in sparing, whole:
        torch.manual_seed(1)
        found.append((value := network(few), torch.autograd.grad(value, list(network.parameters()))))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("loss", ["bpr", "softmax", "directau"])
def test_a_users_own_loss_may_read_any_node_and_call_the_one_that_it_extends(loss):
    network, _ = network_of("cllmr", loss=loss, spectrum_rank=4)

    class Extended(type(network.ranking_loss)):
        def forward(self, vectors, batch):
            assert vectors.any(1).all()
            return super().forward(vectors, batch)

    network.ranking_loss.__class__ = Extended
    assert network(replace(BATCH, triples=BATCH.triples[:, :5], edges=BATCH.edges[:5])).isfinite()


def test_cllmr_counterfactual_inference():
    network, table = network_of("cllmr", layers=2, spectrum_rank=4)
    part, side = network.part(0.3), network.alignment.items
    gates = side.propensity(side.encoder.mean(side.inputs)).sigmoid()
    torch.testing.assert_close(part.item_vectors, gates * plain.lightgcn(MATRIX, table, 2)[USERS:] - 0.3 * gates)


@pytest.mark.parametrize("self_negative", ["edited", "all"])
def test_invgcllm_joint_loss(self_negative):
    network, _ = network_of("invgcllm", layers=2, bpr_weight=2.0, temperature=0.5, self_negative=self_negative)
    check(network, lambda: LITERAL.invgcllm(network, BATCH))


@pytest.mark.parametrize("label", ["score", "prediction"])
def test_invgcllm_invariant_objective(label):
    weights = {"variance_weight": 1e6, "score_weight": 0.5}
    settings = scores.CausalScoreSettings(environments=3, invariant_ratio=0.6, score_label=label, **weights)
    generator = scores.InvariantGenerator(context_of(scores.DIMENSIONS), settings)
    generator.infer_environments()
    assert set(generator.environment[BATCH.edges].tolist()) == {0, 1, 2}
    literal = LITERAL.invariance(generator, BATCH)
    plain.assert_same_with_gradients(generator.objective(BATCH), literal, generator.parameters())

    generator.settings = settings.model_copy(update={"variance_weight": 0})
    assert literal - generator.objective(BATCH) > 0.01  # The variance is large enough to have been checked.
