import numpy as np
import pytest

from steadyrec.errors import InputError
from steadyrec.ranking.queries import MAX_K, MAX_LIST_LENGTH, Query


def test_an_integer_id_means_its_string():
    query = Query.model_validate_json('{"user": 9007199254740993, "history": [7, "007", "1e3"]}', strict=True)
    assert (query.user, query.history) == ("9007199254740993", ["7", "007", "1e3"])
    assert Query.parse({"user": np.int64(42), "deny": np.array([1, 2])}) == Query(user="42", deny=["1", "2"])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"user": 1e3}, "string or an integer"),
        ({"user": True}, "string or an integer"),
        ({"history": "i1"}, "history"),
        ({"k": 0}, "k"),
        ({"k": MAX_K + 1}, str(MAX_K)),
        ({"allow": ["i"] * (MAX_LIST_LENGTH + 1)}, str(MAX_LIST_LENGTH)),
        ({"usr": "1"}, "Did you mean 'user'"),
    ],
)
def test_a_mistake_is_named(values, cause):
    with pytest.raises(InputError, match=cause):
        Query.parse(values)
