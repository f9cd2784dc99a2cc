"""Data that is already in memory: pandas, Polars and Arrow tables, and PyG's HeteroData."""

from typing import Any

import numpy as np
import pyarrow as pa

from steadyrec.data.columns import listed, usual_columns
from steadyrec.data.dataset import TrainingSet
from steadyrec.data.options import DataOptions
from steadyrec.errors import InputError


def frame_table(frame: Any) -> pa.Table:
    """Told apart by what they offer, so that none of the libraries has to be imported."""
    if hasattr(frame, "reset_index") and hasattr(frame, "columns"):
        frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        return pa.table([_pandas_column(column) for _, column in frame.items()], [str(name) for name in frame.columns])
    frame = frame.collect() if hasattr(frame, "collect_schema") and hasattr(frame, "collect") else frame
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"Cannot read a {type(frame).__name__}. Give a path, or a pandas, Polars or Arrow table.")
    table = pa.table(frame)
    # Few of Arrow's functions take Polars' string views.
    plain = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in table.schema]
    return table.cast(pa.schema(plain))


def _pandas_column(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of mixed types
        return pa.array([None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)])


def is_graph(data: Any) -> bool:
    return hasattr(data, "edge_types") and hasattr(data, "node_types")


def graph_tables(graph: Any, options: DataOptions) -> tuple[pa.Table, pa.Table, pa.Table]:
    """The interactions, users and items of a HeteroData. `user_column` and `item_column` choose node types."""
    links = [link for link in graph.edge_types if link[0] != link[2] and not link[1].startswith("rev_")]
    for side, role, asked in (0, "user", options.user_column), (2, "item", options.item_column):
        usual = [link for link in links if usual_columns([link[side]], role)]
        links = [link for link in links if link[side] == asked] if asked else usual or links
    if len(links) != 1 or "edge_index" not in graph[links[0]]:
        raise InputError(
            "The graph must have one edge_index from users to items. Choose node types with user_column and "
            f"item_column, or use edge_type_subgraph. Edge types found: {listed(map('-'.join, graph.edge_types))}."
        )
    edges = graph[links[0]]
    ends = edges.edge_index.cpu().numpy()
    users, items = (_node_table(graph[links[0][2 * side]], ends[side]) for side in (0, 1))
    columns = _columns(edges, ends.shape[1])
    for usual_name, pyg_name in ("rating", "edge_label"), ("time", "edge_time"):
        if pyg_name in columns and usual_name not in columns:
            columns[usual_name] = columns.pop(pyg_name)
    return pa.table(columns | {"user": users["id"].take(ends[0]), "item": items["id"].take(ends[1])}), users, items


def _node_table(nodes: Any, used: np.ndarray) -> pa.Table:
    """A node's id is its `id` or `node_id` attribute, or else its number."""
    ids = next((nodes[name] for name in ("id", "node_id") if name in nodes), None)
    lengths = [len(value) for value in nodes.values() if isinstance(value, list)]
    count = len(ids) if ids is not None else max([*lengths, used.max(initial=0) + 1])
    if len(used) and not 0 <= used.min() <= used.max() < count:
        raise InputError("The graph's edge_index names a node that it has no id for.")
    columns = _columns(nodes, count)
    return pa.table({"id": columns.pop("node_id", np.arange(count))} | columns)


def _columns(store: Any, length: int) -> dict[str, pa.Array]:
    """The attributes that have one plain value for each node or edge."""
    values = {
        name: value.detach().cpu().numpy() if hasattr(value, "detach") else value for name, value in store.items()
    }
    flat = {name: value for name, value in values.items() if isinstance(value, list) or np.ndim(value) == 1}
    return {name: pa.array(value) for name, value in flat.items() if len(value) == length}


def to_graph(train: TrainingSet) -> Any:
    """A training set as a HeteroData, with its ids, text and times. It reads back as the same interactions."""
    import torch
    from torch_geometric.data import HeteroData

    graph = HeteroData()
    for role, vocabulary, text in ("user", train.users, train.user_text), ("item", train.items, train.item_text):
        attributes = {name: column.to_pylist() for name, column in text.attributes.items()}
        graph[role].update({**attributes, "id": vocabulary.ids.to_pylist(), "num_nodes": len(vocabulary)})
    edges = graph["user", "likes", "item"]
    edges.edge_index = torch.from_numpy(np.stack([train.edge_users, train.edge_items])).long()
    if train.times is not None:
        edges.time = torch.tensor(train.times)
    return graph
