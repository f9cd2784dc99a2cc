"""Whole losses in plain, vectorised PyTorch. The fast paths are checked, and timed, against them."""

import numpy as np
import torch
from torch.nn.functional import normalize

import plain
from steadyrec.models.invgcllm import scores


def distinct(batch, size):
    return [batch.send(nodes[:size]).unique() for nodes in batch.triples[:2]]


class PlainMethods:
    """Each loss takes its weights and settings from the network that it stands in for."""

    def __init__(self, context):
        self.train, self.device, self.users = context.train, context.device, context.user_count
        self.matrix = self.adjacency(context.train.edge_users, context.train.edge_items)
        self.causal = self.adjacency(*context.inputs.edits.edited_pairs(context.train).T)
        self.spurious = self.adjacency(*context.inputs.edits.removed.T)

    def adjacency(self, users, items):
        return plain.adjacency(users, items, self.train.matrix.shape).to(self.device).to_sparse_csr()

    def vectors(self, network, matrix=None):
        return plain.lightgcn(
            self.matrix if matrix is None else matrix, network.backbone.table, network.backbone.layers
        )

    def simgcl(self, network, batch):
        backbone, settings = network.backbone, network.backbone.contrast
        first, second = (
            sum(plain.layers(self.matrix, backbone.table, backbone.layers, lambda _: backbone.noise.unsigned()))
            for _ in range(2)
        )
        sides = distinct(batch, settings.contrast_size)
        pools = second.tensor_split([self.users]) if settings.contrast_with == "all" else [second[n] for n in sides]
        contrast = sum(
            plain.info_nce(first[nodes], second[nodes], pool, settings.temperature)
            for nodes, pool in zip(sides, pools, strict=True)
        )
        return plain.bpr(self.vectors(network), *batch.send(batch.triples)) + settings.contrast_weight * contrast

    def rlmrec_con(self, network, batch):
        vectors, alignment, settings = self.vectors(network), network.alignment, network.alignment.settings
        loss = plain.bpr(vectors, *batch.send(batch.triples))
        for nodes, project in zip(distinct(batch, settings.alignment_size), alignment.projections, strict=True):
            text = project(alignment.text[nodes])
            loss += settings.alignment_weight * plain.info_nce(
                vectors[nodes], text, text, settings.alignment_temperature
            )
        return loss

    def cllmr(self, network, batch):
        gated, loss, settings = [], 0, network.alignment.settings
        users, items = distinct(batch, settings.alignment_size)
        sides, halves = (
            (network.alignment.users, network.alignment.items),
            self.vectors(network).tensor_split([self.users]),
        )
        for side, vectors, nodes in zip(sides, halves, (users, items - self.users), strict=True):
            text, spectrum = side.inputs.tensor_split([side.text_width], dim=1)
            spectrum = spectrum + side.noise.unsigned() * spectrum.sign()
            encoded = side.encoder.mean(torch.cat([text, spectrum], dim=1))
            gated.append(side.propensity(encoded).sigmoid() * vectors)
            aligned = plain.info_nce(gated[-1][nodes], encoded[nodes], encoded[nodes], settings.alignment_temperature)
            loss += settings.alignment_weight * aligned
            loss += settings.elbo_weight * plain.negative_elbo(side.encoder, text[nodes], spectrum[nodes])
        return plain.bpr(torch.cat(gated), *batch.send(batch.triples)) + loss

    def invgcllm(self, network, batch):
        settings = network.views.settings
        views = [self.vectors(network, matrix) for matrix in (self.matrix, self.causal, self.spurious)]
        repelled = (self.spurious.crow_indices().diff() > 0) | (settings.self_negative == "all")
        contrast = sum(
            plain.causal_contrast(*(view[nodes] for view in views), repelled[nodes], settings.temperature)
            for nodes in distinct(batch, settings.contrast_size)
        )
        return (contrast + settings.bpr_weight * plain.bpr(views[0], *batch.send(batch.triples))) / settings.bpr_weight

    def invariance(self, generator, batch):
        """InvGCLLM's Eqs. 4, 5, 8 and 9."""
        settings, table = generator.settings, generator.backbone.table
        users, items = generator.ends.long().T
        triples, edges = batch.send(batch.triples), batch.send(batch.edges)

        masked = normalize(plain.lightgcn(self.matrix, table, scores.LAYERS)) * scores.DIMENSIONS**0.5
        hidden = generator.hidden(torch.cat([masked[users], masked[items]], dim=1))
        edge_scores = generator.output(hidden.relu()).sigmoid()[:, 0]
        lowest = edge_scores.sort(descending=True).values[round(settings.invariant_ratio * len(users)) - 1]
        degrees = self.train.user_degrees[self.train.edge_users] * self.train.item_degrees[self.train.edge_items]
        weights = (edge_scores * (edge_scores >= lowest) / torch.tensor(np.sqrt(degrees)).to(table))[:, None]
        # By edge lists, because a sparse product cannot be differentiated twice in its weights.
        vectors = layer = table
        for _ in range(scores.LAYERS):
            to_users = torch.zeros_like(table).index_add(0, users, weights * layer[items])
            layer = to_users.index_add(0, items, weights * layer[users])
            vectors = vectors + layer

        environment = batch.send(generator.environment[batch.edges])
        risks = [plain.bpr(vectors, *triples[:, environment == each]) for each in environment.unique()]
        perceptron = [*generator.hidden.parameters(), *generator.output.parameters()]
        gradients = [torch.autograd.grad(risk, perceptron, create_graph=True) for risk in risks]
        variance = sum(torch.stack(parts).var(0, correction=0).sum() for parts in zip(*gradients, strict=True))

        fit = plain.paired_cosines(*vectors[triples[:2]]).detach()
        predicted, labels = ((fit - fit.mean()) / fit.std(correction=0)).sigmoid(), edge_scores[edges]
        if settings.score_label == "prediction":
            predicted, labels = labels, predicted
        score_loss = -(labels * predicted.log() + (1 - labels) * (1 - predicted).log()).mean()
        return sum(risks) / len(risks) + settings.variance_weight * variance + settings.score_weight * score_loss
