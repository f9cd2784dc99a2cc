"""The slots of a method. A trained method is backbone x loss x alignment x views; each is settings plus a module."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.evidence import Inputs, TextSource
from steadyrec.ops.graph import Graph
from steadyrec.ops.sampling import Batch
from steadyrec.ranking.parts import Part
from steadyrec.settings import Settings

Loss = Tensor | float  # 0.0 from a component that adds none


@dataclass(frozen=True, eq=False)
class Context:
    """What a component is built from. Nodes are numbered users first, then items."""

    train: TrainingSet
    inputs: Inputs
    device: torch.device
    generator: np.random.Generator
    dimensions: int

    @property
    def user_count(self) -> int:
        return len(self.train.users)

    @property
    def nodes(self) -> int:
        return sum(self.train.matrix.shape)

    def graph_of(self, users: np.ndarray, items: np.ndarray) -> Graph:
        return Graph.of(users, items + self.user_count, self.nodes, self.device)

    def training_graph(self) -> Graph:
        """The training edges, which keep their numbers unless the method prunes them."""
        if self.inputs.pruning is not None:
            return self.graph_of(*self.inputs.pruning.edited_pairs(self.train).T)
        return self.graph_of(self.train.edge_users, self.train.edge_items)

    def new_table(self) -> nn.Parameter:
        """A vector for each node, by Xavier's rule on the users' table and on the items'."""
        sides = [nn.init.xavier_uniform_(torch.empty(size, self.dimensions)) for size in self.train.matrix.shape]
        return nn.Parameter(torch.cat(sides).to(self.device))


class Component(Settings):
    suggests: ClassVar[dict[str, Any]] = {}  # defaults that suit this component, for other components' settings


class ContrastSettings(Component):
    temperature: PositiveFloat = 0.2
    contrast_size: PositiveInt = Field(1024, description="Triples of a batch whose nodes are contrasted.")


class Backbone(nn.Module):
    """Owns the id embeddings, and turns them into node vectors."""

    def __init__(self, context: Context, layers: int) -> None:
        super().__init__()
        self.table = context.new_table()
        self.graph = context.training_graph()
        self.layers = layers
        self.width = context.dimensions

    def start_epoch(self, epoch: int) -> None:
        """Called before each epoch, counted from 1."""

    def encode(self, table: Tensor, graph: Graph) -> Tensor:
        """Every node's vector, as used for ranking."""
        return graph.propagate(table, self.layers)

    def encode_at(self, table: Tensor, graph: Graph, nodes: Tensor) -> Tensor:
        """Those nodes' rows of `encode`. Unless a subclass has replaced that, the last layer skips the other rows."""
        if type(self).encode is Backbone.encode:
            return graph.propagate_at(table, self.layers, nodes)
        return self.encode(table, graph).index_select(0, nodes)

    def forward(self, table: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        """Every node's vector for a training step, and the backbone's own loss."""
        return self.encode(table, self.graph), 0.0


class RankingLoss(nn.Module):
    """Pulls users towards their positives."""

    def __init_subclass__(cls) -> None:
        # What a parent reads says nothing of a new `forward`.
        if "forward" in vars(cls) and "nodes_read" not in vars(cls):
            cls.nodes_read = RankingLoss.nodes_read  # type: ignore[method-assign]

    def start_epoch(self, epoch: int) -> None:
        """Called before each epoch, counted from 1."""

    def nodes_read(self, batch: Batch) -> np.ndarray | None:
        """The only nodes whose vectors `forward` will read, where it finds them as `batch.read`. None means any."""
        return None

    @abstractmethod
    def forward(self, vectors: Tensor, batch: Batch) -> Tensor: ...

    def for_ranking(self, vectors: Tensor) -> Tensor:
        """The vectors whose dot products rank as this loss scores."""
        return vectors


class Alignment(nn.Module):
    """Brings text vectors to bear on the node vectors. This base leaves them alone."""

    def mask(self, table: Tensor) -> Tensor:
        """The id embeddings that the backbone sees in a training step."""
        return table

    def forward(self, vectors: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        """The vectors for the ranking loss, of which only `batch.read` need be right, and the alignment's own loss."""
        return vectors, 0.0

    def counterfactual_choices(self) -> tuple[float, ...]:
        """The values of α to choose from on validation. Training is checked at the first."""
        return (0.0,)

    def for_ranking(self, vectors: Tensor, counterfactual: float) -> Tensor:
        return vectors

    def encoded_text(self) -> Tensor | None:
        """The text in the node vectors' space, whose singular values show a collapse."""
        return None


class BackboneSettings(Component):
    layers: int = Field(3, ge=0, le=16)

    @abstractmethod
    def build(self, context: Context) -> Backbone: ...


class LossSettings(Component):
    @abstractmethod
    def build(self, context: Context, backbone: Backbone) -> RankingLoss: ...


class TextSettings(Component):
    text: TextSource = Field("profiles", description="LLM or supplied profiles, or the raw item text.")
    shuffle_text: bool = Field(False, description="The control: deal the text vectors to the wrong nodes.")


class AlignmentSettings(TextSettings):
    text_dimensions: int = Field(96, ge=0, description="Principal components of the text to keep; 0 keeps it whole.")

    @abstractmethod
    def build(self, context: Context, width: int) -> Alignment: ...


class LinearSettings(Component):
    """A method that is solved rather than trained."""

    def obstacle(self, train: TrainingSet) -> str | None:
        """Why it cannot run on this data, if it cannot."""
        return None

    @abstractmethod
    def solve(self, train: TrainingSet, inputs: Inputs) -> list[Part]: ...
