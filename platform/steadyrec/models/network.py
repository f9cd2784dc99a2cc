"""A backbone, a loss, an alignment and views, put together as one trainable network."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from steadyrec.models.components import Alignment, Context
from steadyrec.models.invgcllm.views import CausalViews
from steadyrec.models.recipe import Trained
from steadyrec.ops.sampling import Batch
from steadyrec.ranking.parts import VectorPart


class Network(nn.Module):
    def __init__(self, context: Context, method: Trained) -> None:
        super().__init__()
        self.user_count = context.user_count
        self.backbone = method.backbone.build(context)
        self.ranking_loss = method.loss.build(context, self.backbone)
        self.alignment = method.alignment.build(context, self.backbone.width) if method.alignment else Alignment()
        self.views = CausalViews(context, self.backbone, method.views) if method.views else None
        self.to(context.device)

    def start_epoch(self, epoch: int) -> None:
        self.train()
        self.backbone.start_epoch(epoch)
        self.ranking_loss.start_epoch(epoch)

    def forward(self, batch: Batch) -> Tensor:
        """The whole loss of one step."""
        table = self.alignment.mask(self.backbone.table)
        batch = replace(batch, read=self.ranking_loss.nodes_read(batch))
        vectors, backbone_loss = self.backbone(table, batch)
        aligned, alignment_loss = self.alignment(vectors, batch)
        views_loss = self.views.loss(table, vectors, batch) if self.views else 0.0
        return self.ranking_loss(aligned, batch) + (backbone_loss + alignment_loss + views_loss)

    @torch.no_grad()
    def part(self, counterfactual: float = 0.0) -> VectorPart:
        """The scores that the present weights give."""
        self.eval()
        views, backbone = self.views, self.backbone
        graph = views.causal if views and views.settings.rank_from == "causal" else backbone.graph
        vectors = self.alignment.for_ranking(backbone.encode(backbone.table, graph), counterfactual)
        users, items = self.ranking_loss.for_ranking(vectors).detach().tensor_split([self.user_count])
        return VectorPart(user_vectors=users.clone(), item_vectors=items.clone())
