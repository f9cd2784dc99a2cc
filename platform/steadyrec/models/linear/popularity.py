"""The same list for everyone."""

import numpy as np
import torch
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import LinearSettings
from steadyrec.models.evidence import Inputs
from steadyrec.ranking.parts import NeighbourPart, Part


class PopularitySettings(LinearSettings):
    def solve(self, train: TrainingSet, inputs: Inputs) -> list[Part]:
        users, items = train.matrix.shape
        shares = torch.tensor(train.item_degrees / users, dtype=torch.float32)
        return [NeighbourPart(matrix=csr_array((items, items), dtype=np.float32), item_bias=shares)]
