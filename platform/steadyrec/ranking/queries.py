"""What a model can be asked, and what it answers: the same over HTTP, in the command, in Python and in MLflow."""

from numbers import Integral
from typing import Annotated, Literal, NotRequired

from pydantic import BeforeValidator, Field, WithJsonSchema
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from steadyrec.settings import Settings

MAX_K = 1000
MAX_LIST_LENGTH = 10_000


def _as_text(id_: object) -> str:
    if isinstance(id_, str):
        return id_
    # 1e3 and 7.0 are refused: once parsed, they no longer say how the id was spelled.
    if isinstance(id_, Integral) and not isinstance(id_, bool):
        return str(id_)
    raise ValueError("an id must be a string or an integer")


def _as_integer(number: object) -> object:
    return int(number) if isinstance(number, float) and number.is_integer() else number


Count = Annotated[int, Field(ge=1, le=MAX_K), BeforeValidator(_as_integer)]  # JSON does not tell 10.0 from 10
Id = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "integer"]})]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST_LENGTH)]


class Query(Settings):
    """Who to recommend to, and from which items. With no user, history or item, the popular items come back."""

    user: Id | None = Field(None, description="The user. One that the model does not know is not an error.")
    history: Ids | None = Field(None, description="A new user's items, or those a known user has had since training.")
    similar_to: Id | None = Field(None, description="Rank by this item alone. A user or history then only hides items.")
    k: Count = Field(10, description="How many items. Fewer come back if fewer are eligible.")
    allow: Ids | None = Field(None, description="The only items that may come back.")
    deny: Ids | None = Field(None, description="Items that must not come back.")
    hide_seen: bool = Field(True, description="Leave out the items that the user has had.")
    explain: bool = Field(False, description="Name the history items that add most to each result.")


Source = Literal["user", "user_and_history", "history", "similar", "popular"]


class Reason(TypedDict):
    """A history item, and what it adds to a result's score."""

    id: str
    title: str | None
    contribution: float


class Item(TypedDict):
    id: str
    score: float
    title: str | None
    because: NotRequired[list[Reason]]


class Answer(TypedDict):
    """The items, best first, and which path ranked them. `unknown_items` lists ids that had to be ignored."""

    items: list[Item]
    source: Source
    unknown_items: NotRequired[list[str]]
