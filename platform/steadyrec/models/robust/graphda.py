"""GraphDA: LightGCN on a graph that a first, pretrained LightGCN has redrawn."""

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.sparse import eye_array
from torch import Tensor

from steadyrec.models.backbones import LightGCNSettings
from steadyrec.models.components import Backbone, BackboneSettings, Context
from steadyrec.models.losses import BPRSettings
from steadyrec.models.recipe import Composition, Trained, TrainingSettings
from steadyrec.models.robust.nearest import best_pairs
from steadyrec.models.training import Trainer
from steadyrec.ops.graph import Graph

_PRETRAINING_RATE = 0.01


class GraphDASettings(BackboneSettings):
    suggests = {"layers": 2}

    pretraining_epochs: PositiveInt = 40
    items_per_user: PositiveInt = Field(5, description="Each user is linked to this many best items.")
    users_per_item: NonNegativeInt = 9
    users_per_user: NonNegativeInt = 3
    items_per_item: NonNegativeInt = 5

    def build(self, context: Context) -> Backbone:
        left, right = self.redrawn_edges(*self._pretrained_vectors(context)).T
        backbone = Backbone(context, self.layers)
        backbone.graph = Graph.of(left, right, context.nodes, context.device)
        return backbone

    def redrawn_edges(self, users: Tensor, items: Tensor) -> np.ndarray:
        """n x 2 node numbers, each edge once. They replace the training edges, which stay the loss's targets."""
        first_item = len(users)
        not_itself = [eye_array(len(side), format="csr") for side in (users, items)]
        edges = [
            np.add(best_pairs(users, items, self.items_per_user, above=0), (0, first_item)),
            np.add(best_pairs(items, users, self.users_per_item, above=0), (first_item, 0)),
            best_pairs(users, users, self.users_per_user, not_itself[0]),
            best_pairs(items, items, self.items_per_item, not_itself[1]) + first_item,
        ]
        return np.unique(np.sort(np.concatenate(edges)), axis=0)

    def _pretrained_vectors(self, context: Context) -> tuple[Tensor, Tensor]:
        training = TrainingSettings(dimensions=context.dimensions, learning_rate=_PRETRAINING_RATE)
        trainer = Trainer(context, Trained(Composition(), training, LightGCNSettings(), BPRSettings()))
        for epoch in range(1, self.pretraining_epochs + 1):
            trainer.run_epoch(epoch)
        part = trainer.network.part()
        return part.user_vectors, part.item_vectors
