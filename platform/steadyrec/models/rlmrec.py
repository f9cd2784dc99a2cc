"""RLMRec's two alignments. Text shapes training only; ranking is the backbone's."""

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from steadyrec.models.components import Alignment, AlignmentSettings, Context, Loss
from steadyrec.models.text import perceptron, text_table
from steadyrec.ops.contrast import info_nce
from steadyrec.ops.sampling import Batch


class ContrastiveAlignmentSettings(AlignmentSettings):
    alignment_weight: NonNegativeFloat = 0.02
    alignment_temperature: PositiveFloat = 0.2
    alignment_size: PositiveInt = Field(1024, description="Triples of a batch whose nodes are aligned.")

    def build(self, context: Context, width: int) -> Alignment:
        return ContrastiveAlignment(context, width, self)


class GenerativeAlignmentSettings(ContrastiveAlignmentSettings):
    mask_ratio: float = Field(0.1, gt=0, lt=1)

    def build(self, context: Context, width: int) -> Alignment:
        return GenerativeAlignment(context, width, self)


class ContrastiveAlignment(Alignment):
    """RLMRec-Con: each node's vector must pick out its own projected text."""

    def __init__(self, context: Context, width: int, settings: ContrastiveAlignmentSettings) -> None:
        super().__init__()
        self.settings = settings
        self.text = text_table(context, settings.text_dimensions)
        # Each side has its own principal components, and so its own projection.
        self.projections = nn.ModuleList(
            perceptron(self.text.shape[1], (self.text.shape[1] + width) // 2, width) for _ in range(2)
        )
        self.user_count = context.user_count

    def forward(self, vectors: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        nodes, sizes = batch.distinct_nodes(self.settings.alignment_size)
        texts = zip(self.projections, self.text.index_select(0, nodes).split(sizes), strict=True)
        projected = torch.cat([project(text) for project, text in texts])
        term = info_nce(vectors.index_select(0, nodes), projected, self.settings.alignment_temperature, groups=sizes)
        return vectors, self.settings.alignment_weight * term

    def encoded_text(self) -> Tensor:
        return self.projections[1](self.text[self.user_count :])


class GenerativeAlignment(Alignment):
    """RLMRec-Gen: nodes whose id embedding is masked must recover their text from their neighbours."""

    def __init__(self, context: Context, width: int, settings: GenerativeAlignmentSettings) -> None:
        super().__init__()
        self.context, self.settings = context, settings
        self.text = text_table(context, settings.text_dimensions)
        self.token = nn.Parameter(torch.zeros(context.dimensions))
        self.decoders = nn.ModuleList(
            perceptron(width, (self.text.shape[1] + width) // 2, self.text.shape[1]) for _ in range(2)
        )

    def mask(self, table: Tensor) -> Tensor:
        ratio, generator = self.settings.mask_ratio, self.context.generator
        starts = 0, self.context.user_count
        self.masked = [
            torch.from_numpy(start + generator.choice(size, max(int(ratio * size), 1), replace=False)).to(table.device)
            for start, size in zip(starts, self.context.train.matrix.shape, strict=True)
        ]
        nodes = torch.cat(self.masked)
        return table.index_copy(0, nodes, self.token.expand(len(nodes), -1))

    def forward(self, vectors: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        settings = self.settings
        sides = [nodes[: settings.alignment_size] for nodes in self.masked]
        terms = (
            info_nce(decode(vectors.index_select(0, nodes)), self.text[nodes], settings.alignment_temperature)
            for nodes, decode in zip(sides, self.decoders, strict=True)
        )
        return vectors, settings.alignment_weight * sum(terms)
