"""The equations as they are written, in plain PyTorch. The fast paths are checked against these."""

import torch
from torch.nn.functional import logsigmoid, normalize


def adjacency(users, items, shape, self_loops=False):
    """D^-1/2 A D^-1/2 of a bipartite graph, as a sparse matrix."""
    users, items, nodes = torch.tensor(users).long(), torch.tensor(items).long() + shape[0], sum(shape)
    loops = [torch.arange(nodes)] if self_loops else []
    rows, columns = torch.cat([users, items, *loops]), torch.cat([items, users, *loops])
    degrees = torch.bincount(rows, minlength=nodes)
    weights = (degrees[rows] * degrees[columns]) ** -0.5
    return torch.sparse_coo_tensor(
        torch.stack([rows, columns]), weights, (nodes, nodes), check_invariants=False
    ).coalesce()


def layers(matrix, table, count, noise=None):
    found = [table]
    for _ in range(count):
        layer = matrix @ found[-1]
        found.append(layer if noise is None else layer + layer.sign().detach() * noise(layer))
    return found


def lightgcn(matrix, table, count):
    return sum(layers(matrix, table, count))


def bpr(vectors, users, positives, negatives):
    gaps = (vectors[users] * vectors[positives]).sum(1) - (vectors[users] * vectors[negatives]).sum(1)
    return -logsigmoid(gaps).mean()


def cosines(left, right):
    return normalize(left) @ normalize(right).T


def paired_cosines(left, right):
    return (normalize(left) * normalize(right)).sum(1)


def info_nce(anchors, positives, candidates, temperature):
    matched = paired_cosines(anchors, positives) / temperature
    return ((cosines(anchors, candidates) / temperature).logsumexp(1) - matched).mean()


def causal_contrast(main, causal, spurious, repelled, temperature):
    """InvGCLLM's Eqs. 17 and 18."""
    positive = (paired_cosines(main, causal) / temperature).exp()
    in_batch = ((cosines(main, main) / temperature).exp() * (1 - torch.eye(len(main), device=main.device))).sum(1)
    self_negative = (paired_cosines(main, spurious) / temperature).exp() * repelled
    return -(positive / (positive + in_batch + self_negative)).log().mean()


def negative_elbo(encoder, text, spectrum):
    """CLLMR's Eq. 9, by torch's own distributions."""
    from torch.distributions import Normal, kl_divergence

    both = torch.cat([text, spectrum], dim=1)
    posterior = Normal(encoder.mean(both), (encoder.log_variance(both) / 2).exp())
    prior = Normal(0, (encoder.prior_log_variance(spectrum) / 2).exp())
    sample = posterior.mean + torch.randn_like(posterior.mean) * posterior.stddev
    likelihood = Normal(encoder.decoder(sample), 1).log_prob(text) - Normal(0.0, 1.0).log_prob(torch.zeros(()))
    return (kl_divergence(posterior, prior).sum(1) - likelihood.sum(1)).mean()


def assert_same_with_gradients(fast, literal, parameters):
    parameters = list(parameters)
    torch.testing.assert_close(fast, literal, rtol=1e-4, atol=1e-5)
    direction = torch.randn(fast.shape, generator=torch.Generator().manual_seed(0)) if fast.ndim else torch.ones(())
    ours, theirs = (
        torch.autograd.grad(value, parameters, direction.to(value), retain_graph=True, materialize_grads=True)
        for value in (fast, literal)
    )
    assert any(gradient.abs().sum() > 0 for gradient in theirs)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=2e-5)
