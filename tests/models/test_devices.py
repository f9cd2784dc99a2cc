"""A step off the CPU, without a GPU. Tensors on torch's meta device hold no values, so reading one is an error."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from small_data import random_matrix, training_set
from steadyrec.models.components import Context
from steadyrec.models.evidence import Edits, Inputs, TextVectors
from steadyrec.models.invgcllm import scores
from steadyrec.models.methods import METHODS, recipe_for
from steadyrec.models.network import Network
from steadyrec.ops import edges, graph
from steadyrec.ops.sampling import TripleSampler

TRAIN = training_set(random_matrix(30, 20))
BATCH = replace(
    next(TripleSampler(TRAIN.matrix, np.random.default_rng(0), torch.device("cpu")).epoch(40)),
    device=torch.device("meta"),
)


def context():
    generator = np.random.default_rng(0)
    text = TextVectors(*(generator.normal(size=(size, 12)) for size in TRAIN.matrix.shape))
    return Context(TRAIN, Inputs(text, Edits.of(TRAIN, np.arange(0, 50, 9))), torch.device("cpu"), generator, 16)


@pytest.fixture
def off_the_cpu(monkeypatch):
    """Copies a module, with every tensor that it can reach, to the meta device."""
    monkeypatch.setattr(torch.Tensor, "__deepcopy__", lambda tensor, _: tensor.detach().to("meta"))
    monkeypatch.setattr(torch.nn.Parameter, "__deepcopy__", lambda tensor, _: torch.nn.Parameter(tensor.to("meta")))
    for module in graph, edges:  # Sparse tensors have no product on that device.
        monkeypatch.setattr(module, "sampled_dots", lambda vectors, table, rows, _: vectors.new_empty(len(rows)))
    return lambda module: copy.deepcopy(module, {id(TRAIN): TRAIN})


def check_step(module, loss):
    gradients = torch.autograd.grad(loss, list(module.parameters()), allow_unused=True)
    assert {gradient.device.type for gradient in gradients if gradient is not None} == {"meta"}


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        *((name, {}) for name in METHODS if recipe_for(name).trained),
        *((name, {"contrast_with": "all"}) for name in ("sgl", "simgcl", "xsimgcl", "lightgcl")),
        ("cllmr", {"loss": "softmax"}),
    ],
)
def test_a_step_reads_nothing_back(method, settings, off_the_cpu):
    network = Network(context(), recipe_for(method, settings).model)
    network.start_epoch(1)
    network = off_the_cpu(network)
    check_step(network, network(BATCH))


def test_a_step_of_stage_one_reads_nothing_back(off_the_cpu):
    generator = scores.InvariantGenerator(context(), scores.CausalScoreSettings())
    generator.infer_environments()
    generator = off_the_cpu(generator)
    check_step(generator, generator.objective(BATCH))
