import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from torch_geometric.data import HeteroData

from small_data import demo_split
from steadyrec import InputError
from steadyrec.data.frames import to_graph

COLUMNS = {"user": ["a", "a", "b"], "item": [1, 2, 2], "rating": [5, 4, 3], "time": ["2024-01-31"] * 3}
ITEMS = {"item": [2, 1], "title": ["Two", "One"], "genres": [["A", "B"], []]}


def test_frames_read_as_the_file_does(write, read):
    log = write("log.csv", pd.DataFrame(COLUMNS).to_csv())
    expected = read(log, items=write("items.csv", pd.DataFrame(ITEMS).to_csv())).fingerprint
    typed_pandas = pd.DataFrame(COLUMNS).astype({"user": "category", "item": float, "time": "datetime64[ns]"})
    typed_polars = pl.DataFrame(COLUMNS).with_columns(pl.col("user").cast(pl.Categorical), pl.col("time").str.to_date())
    for frame, items in [
        (pa.table(COLUMNS), pa.table(ITEMS)),
        (pd.DataFrame(COLUMNS), pd.DataFrame(ITEMS).set_index("item")),
        (pd.DataFrame(COLUMNS | {"item": ["1", 2, 2]}), pd.DataFrame(ITEMS)),
        (typed_pandas, pd.DataFrame(ITEMS)),
        (pl.DataFrame(COLUMNS), pl.DataFrame(ITEMS)),
        (typed_polars.lazy(), pl.DataFrame(ITEMS)),
    ]:
        assert read(frame, items=items).fingerprint == expected


def test_ids_that_a_float_has_rounded_are_refused(read):
    with pytest.raises(InputError, match="Store ids as text"):
        read(pd.DataFrame({"user": [2**53 + 1, None], "item": [1, 2]}))


@pytest.mark.parametrize("data", [42, {"user": [1]}, pd.DataFrame(), pa.table({"user": [[1]], "item": [1]})], ids=type)
def test_other_objects_are_refused(data, read):
    with pytest.raises(InputError):
        read(data)


def test_a_graph(read, pairs):
    graph = HeteroData()
    graph["movie"].title = ["Zero", "One", "Two"]
    graph["user", "rates", "movie"].update({"edge_index": torch.tensor([[0, 0, 1], [0, 1, 1]])})
    graph["user", "rates", "movie"].edge_label = torch.tensor([1, 5, 4])
    graph["movie", "rev_rates", "user"].edge_index = torch.tensor([[0, 1, 1], [0, 0, 1]])
    graph["movie", "by", "director"].edge_index = torch.tensor([[0], [0]])
    train = read(graph).train
    assert (pairs(train), train.item_text.attributes["title"].to_pylist()) == ({("0", "1"), ("1", "1")}, ["One"])

    graph["user", "buys", "movie"].edge_index = torch.tensor([[0], [0]])
    with pytest.raises(InputError, match=r"user-rates-movie.*user-buys-movie"):
        read(graph)


def test_a_training_set_goes_through_a_graph_unchanged(read, pairs):
    train = demo_split().train
    again = read(to_graph(train)).everything()
    assert pairs(again) == pairs(train)
    assert again.times.tolist() == train.times.tolist()
    assert again.item_text.attributes == train.item_text.attributes
