import numpy as np
import pytest

from small_models import SHAPES, small_model
from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.ranking.contributions import contributions


@pytest.mark.parametrize("shape", SHAPES)
def test_a_new_users_contributions_add_up_to_the_scores(shape):
    model = small_model(shape)
    audience = model.audience(np.array([UNKNOWN]), model.history[[0]])
    totals = contributions(model, audience, np.arange(len(model.items))).sum(1)
    centre = totals.mean() if shape == "blend" else 0
    assert totals - centre == pytest.approx(model.scores(audience)[0].numpy(), abs=1e-4)
