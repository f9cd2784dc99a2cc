"""A Recommender as an MLflow pyfunc model: from code, with no pickle. A row is a request to the endpoint."""

import tempfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Object, ParamSchema, ParamSpec, Property, Schema

from steadyrec.errors import InputError
from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Query
from steadyrec.ranking.recommender import Recommender
from steadyrec.tracking.loading import ARTIFACT

# Every published model holds these lines, so the class keeps its name and place in every release.
_ENTRY_POINT = """from mlflow.models import set_model

from steadyrec.tracking.pyfunc import RecommenderModel

set_model(RecommenderModel())
"""
# What scoring imports. steadyrec itself is left out, so that no tool fetches a stranger's package of that name.
REQUIREMENTS = ("mlflow", "numpy", "pandas", "platformdirs", "pyarrow", "pydantic", "safetensors", "scipy", "torch")


class RecommenderModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.recommender = Recommender.load(context.artifacts[ARTIFACT])

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None):  # type: ignore[no-untyped-def]
        """An answer for each row, as the endpoint gives it. MLflow would make a signature out of a return type."""
        # MLflow drops the columns that the signature lacks, which would leave a request for popular items.
        if model_input.columns.empty:
            raise InputError(f"The input has none of the columns {', '.join(Query.model_fields)}.")
        # MLflow reads {"user": ["1", "2"]} as one row.
        rows = (model_input.explode("user") if "user" in model_input else model_input).to_dict("records")
        return answer(self.recommender, [Query.parse((params or {}) | _given(row)) for row in rows])


def _given(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row without its empty cells."""
    cells = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in row.items()}
    return {name: value for name, value in cells.items() if isinstance(value, list) or not pd.isna(value)}


def save_pyfunc(recommender: Recommender, folder: Path, record: Mapping[str, Any]) -> None:
    """Write an MLflow model into a new folder. `record` becomes its metadata."""
    with tempfile.TemporaryDirectory() as scratch:
        saved, entry_point = Path(scratch, ARTIFACT), Path(scratch, "entry_point.py")
        recommender.save(saved)
        entry_point.write_text(_ENTRY_POINT)
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=entry_point,
            artifacts={ARTIFACT: str(saved)},
            signature=_signature(),
            input_example=pd.DataFrame({"user": recommender.users.ids[:1].to_pylist(), "k": [10]}),
            # Without a local label such as +cpu, which only one index has.
            pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in REQUIREMENTS],
            metadata=dict(record),
        )


def _signature() -> ModelSignature:
    text = DataType.string
    # MLflow refuses an empty cell in a column of lists, integers or booleans, so Query checks those.
    columns = {name: text if name in ("user", "similar_to") else AnyType() for name in Query.model_fields}
    item = Object([Property("id", text), Property("score", DataType.double), Property("title", text, required=False)])
    return ModelSignature(
        inputs=Schema([ColSpec(kind, name, required=False) for name, kind in columns.items()]),
        outputs=Schema([ColSpec(Array(item), "items"), ColSpec(text, "source")]),
        params=ParamSchema([ParamSpec("k", DataType.long, Query.model_fields["k"].default)]),
    )
