"""The HTTP interface, as a FastAPI application that knows nothing of Ray."""

import asyncio
from importlib import metadata
from typing import Any, Self, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field, ValidationError, model_validator
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from typing_extensions import TypedDict

from steadyrec.ranking.queries import Answer, Query
from steadyrec.serving.access import OPEN_PATH, Gate
from steadyrec.serving.batching import Batcher, Outcome
from steadyrec.serving.live import LiveModel
from steadyrec.serving.metrics import Meter, Metrics
from steadyrec.settings import Settings

MAX_BODY_BYTES = 1 << 20
MAX_QUERIES = 1000
MAX_BATCH_ITEMS = 100_000
_MISTAKES_LISTED = 5

Body = TypeVar("Body", bound=Settings)


class Batch(Settings):
    queries: list[Query] = Field(max_length=MAX_QUERIES, fail_fast=True)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(query.k for query in self.queries) > MAX_BATCH_ITEMS:
            raise ValueError(f"the queries may ask for {MAX_BATCH_ITEMS} items in all")
        return self


class Reply(Answer):
    model_version: str


class BatchReply(TypedDict):
    results: list[Answer]
    model_version: str


class Refusal(TypedDict):
    detail: str


def create_app(live: LiveModel, metrics: Metrics, key_digest: bytes | None = None) -> FastAPI:
    app = FastAPI(title="steadyrec", version=metadata.version("steadyrec"), redoc_url=None)
    app.add_middleware(Gate, digest=key_digest)
    app.add_middleware(Meter, metrics=metrics)
    batcher = Batcher(lambda: live.current, metrics.batches.observe)

    async def answer(queries: list[Query]) -> Outcome:
        answers, version = await batcher.answer(queries)
        for each in answers:
            metrics.answers.labels(each["source"]).inc()
        return answers, version

    @app.post("/recommend", **_documented(Query, Reply, {"user": "42", "k": 10}))
    async def recommend(request: Request) -> Response:
        """Recommend to a user, to a history, to nobody in particular, or by an item."""
        [result], version = await answer([await _read(request, Query)])
        return _json({**result, "model_version": version})

    @app.post("/recommend/batch", **_documented(Batch, BatchReply, {"queries": [{"user": "1"}, {"user": "2"}]}))
    async def recommend_batch(request: Request) -> Response:
        """Answer many queries, in their order and from one model version."""
        results, version = await answer((await _read(request, Batch)).queries)
        return _json({"results": results, "model_version": version})

    @app.get(OPEN_PATH)
    async def health() -> dict[str, str]:
        """Answers once a model is loaded."""
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """The model being served. `problem` says why, if its alias cannot be followed."""
        return live.describe()

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus_metrics() -> Response:
        """Every replica's metrics, for Prometheus."""
        return Response(await asyncio.to_thread(metrics.of_all_replicas), media_type=CONTENT_TYPE_LATEST)

    if key_digest is not None:
        document = app.openapi()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return app


async def _read(request: Request, kind: type[Body]) -> Body:
    """FastAPI would read a body of any size, parse it twice, and refuse the content type that `curl -d` sends."""
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)))
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut off.") from None
    try:
        return kind.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"), strict=True)
    except ValidationError as error:
        mistakes = error.errors(include_url=False, include_context=False, include_input=False)[:_MISTAKES_LISTED]
        lines = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in mistakes)
        raise HTTPException(422, "; ".join(lines).replace("Value error, ", "")) from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is over {MAX_BODY_BYTES} bytes.")


def _json(content: object) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")


def _documented(body: type[Settings], reply: type, example: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI description of a route that reads its own body."""
    schema = body.model_json_schema()
    if definitions := schema.pop("$defs", None):
        schema["properties"]["queries"]["items"] = definitions[Query.__name__]
    content = {"application/json": {"schema": schema, "example": example}}
    refusals = {401: "No valid API key", 413: "The body is too large", 422: "The body is not valid"}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "response_model": reply,
        "responses": {status: {"model": Refusal, "description": text} for status, text in refusals.items()}
        | {503: {"description": "The queue is full"}},
    }
