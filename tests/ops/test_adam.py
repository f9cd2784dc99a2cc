from copy import deepcopy

import torch

from steadyrec.ops.adam import Adam


def test_steps_are_those_of_torchs_optimiser_and_an_unused_parameter_stays():
    torch.manual_seed(0)
    ours, inputs = torch.nn.ModuleList(torch.nn.Linear(3, 2) for _ in range(2)), torch.randn(5, 3)
    theirs = deepcopy(ours)
    optimiser, reference = (
        Adam(ours.parameters(), 0.1, 0.01),
        torch.optim.Adam(theirs.parameters(), 0.1, weight_decay=0.01),
    )
    for _ in range(5):
        optimiser.descend(ours[0](inputs).square().sum())
        reference.zero_grad()
        theirs[0](inputs).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
