"""The official client against a mock server on loopback."""

import json
import logging
import math
import socket
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import openai
import pyarrow.parquet as pq
import pytest

from steadyrec.cluster.asking import Asker
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.options import LLMOptions
from steadyrec.workspace import Workspace

KEY = "sk-secret-0123456789"


def completion(text, **chances):
    top = [{"token": token, "logprob": math.log(chance)} for token, chance in chances.items()]
    logprobs = {"content": [{**top[0], "top_logprobs": top}]} if top else None
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "logprobs": logprobs}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


def prompts(*texts):
    return [[{"role": "user", "content": text}] for text in texts]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Set `.respond(prompt, body)` to return a status and a body. `.tries` counts each prompt's requests."""
    mock = SimpleNamespace(tries=Counter(), bodies=[], keys=set(), respond=lambda prompt, body: completion(prompt))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = body["messages"][-1]["content"]
            mock.tries[prompt] += 1
            mock.bodies.append(body)
            mock.keys.add(self.headers["Authorization"])
            status, reply = mock.respond(prompt, body)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(reply.encode() if isinstance(reply, str) else json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    monkeypatch.setattr(openai._base_client.BaseClient, "_calculate_retry_timeout", lambda *_, **__: 0)
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 64)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        defaults = {"llm": "served", "llm_url": f"http://127.0.0.1:{listening.server_port}/v1", "llm_retries": 1}
        mock.asker = lambda **options: Asker(LLMOptions(**defaults | options), Workspace.open(tmp_path))
        yield mock
        listening.shutdown()


def test_texts_come_back_in_order_with_the_servers_token_counts(server):
    asker = server.asker()
    assert asker.generate("profiles", prompts("b", "a <|im_end|>", "b"), 9) == ["b", "a < |im_end|>", "b"]
    assert (asker.usage()["asked"], asker.usage()["tokens"]) == (2, 20)
    assert server.keys == {f"Bearer {KEY}"}
    assert server.bodies[0]["chat_template_kwargs"] == {"enable_thinking": False}


def test_no_more_requests_are_open_than_allowed(server):
    together, open_now, most = threading.Barrier(3, timeout=30), set(), []

    def respond(prompt, body):
        open_now.add(prompt)
        together.wait()
        most.append(len(open_now))
        together.wait()
        open_now.discard(prompt)
        return completion(prompt)

    server.respond = respond
    assert all(server.asker(llm_concurrency=3).generate("profiles", prompts(*"abcdefghi"), 9))
    assert max(most) == 3


def test_rate_limits_and_timeouts_are_retried_a_bounded_number_of_times(server):
    def respond(prompt, body):
        if prompt == "slow once" and server.tries[prompt] == 1:
            time.sleep(2)
        limited = prompt == "always limited" or (prompt == "limited twice" and server.tries[prompt] <= 2)
        return (429, {"error": {"message": "slow down"}}) if limited else completion(prompt)

    server.respond = respond
    asker = server.asker(llm_timeout=1)
    answers = asker.generate("profiles", prompts("slow once", "limited twice", "always limited"), 9)
    assert answers == ["slow once", "limited twice", None]
    assert server.tries == {"slow once": 2, "limited twice": 3, "always limited": 4}
    assert asker.usage()["failed"] == 1


def test_a_server_that_never_answers_or_is_gone_stops_the_job(server):
    server.respond = lambda prompt, body: time.sleep(0.5) or completion(prompt)
    with pytest.raises(SteadyrecError, match=r"no answer in 0\.05 s"):
        server.asker(llm_timeout=0.05, llm_retries=0).generate("profiles", prompts(*"abc"), 9)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        asker = server.asker(llm_url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        with pytest.raises(SteadyrecError, match="cannot be reached"):
            asker.generate("profiles", prompts(*"abc"), 9)


def test_an_outage_late_in_a_step_stops_it_instead_of_failing_the_rest(server):
    server.respond = lambda prompt, body: (503, {}) if int(prompt) >= 70 else completion(prompt)
    with pytest.raises(SteadyrecError, match="503"):
        server.asker(llm_concurrency=2, llm_retries=0).generate("profiles", prompts(*map(str, range(100))), 9)
    server.respond, asker = (lambda prompt, body: completion(prompt)), server.asker()
    assert all(asker.generate("profiles", prompts(*map(str, range(100))), 9))
    assert asker.usage()["asked"] == 30


def test_verdicts_come_from_logprobs_or_the_word_and_never_from_anything_else(server):
    replies = {
        "both": completion("Yes", **{"Yes": 0.5, " yes": 0.1, "No": 0.2}),
        "sure": completion("Yes", Yes=0.9, Sure=0.01),
        "word": completion("No."),
        "also a word": completion("yes"),
        "unknown label": completion("Maybe", Maybe=0.98, No=0.01),
        "thinking": completion("<think>"),
        "empty": completion(None),
        "a web page": (200, "<html>"),
    }
    server.respond = lambda prompt, body: replies[prompt]
    verdicts = server.asker().judge("verdicts", prompts(*replies))
    np.testing.assert_allclose(verdicts, [0.75, 0.9 / 0.91, 0, 1, *[np.nan] * 4])
    assert server.tries["unknown label"] == 2


def test_a_field_that_the_server_refuses_is_dropped(server):
    refusal = 400, {"error": {"message": "Unrecognized request argument supplied: chat_template_kwargs"}}
    server.respond = lambda prompt, body: refusal if "chat_template_kwargs" in body else completion('{"why": "x"}')
    assert server.asker(llm_concurrency=1).generate("profiles", prompts("a", "b"), 9, ["why"]) == ['{"why": "x"}'] * 2
    assert server.tries.total() == 3
    assert server.bodies[-1]["response_format"]["json_schema"]["schema"]["required"] == ["why"]


def test_a_server_that_wants_the_newer_name_for_the_token_limit_gets_it(server):
    refusal = 400, {"error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}
    server.respond = lambda prompt, body: refusal if "max_tokens" in body else completion("x")
    assert server.asker().generate("profiles", prompts("a"), 9) == ["x"]
    assert server.bodies[-1]["max_completion_tokens"] == 9


def test_an_error_that_only_quotes_a_field_does_not_drop_it(server):
    server.respond = lambda prompt, body: (400, {"error": body}) if prompt == "a" else completion("Yes")
    server.asker(llm_concurrency=1).judge("verdicts", prompts("a", "b"))
    assert server.bodies[-1]["logprobs"]


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_goes_nowhere_but_to_the_server(server, status, tmp_path, capfd, caplog):
    caplog.set_level(logging.INFO)
    server.respond = lambda prompt, body: completion(KEY) if prompt == "a" else (status, {"error": f"bad {KEY}"})
    asker = server.asker()
    with pytest.raises(SteadyrecError, match=str(status)) as stopped:
        asker.generate("profiles", prompts(*"abcd"), 9)
    stored = [pq.read_table(path).to_pylist() for path in tmp_path.rglob("*.parquet")]
    assert stored
    seen = [stored, [path.read_text() for path in tmp_path.rglob("*.json")], capfd.readouterr(), caplog.text]
    seen += [traceback.format_exception(stopped.value), asker.usage(), vars(asker), vars(asker.engine)]
    assert KEY not in repr(seen)


def test_a_key_that_cannot_be_a_header_is_refused_unquoted(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    with pytest.raises(InputError, match="OPENAI_API_KEY") as refused:
        server.asker().generate("profiles", prompts("a"), 9)
    assert KEY not in str(refused.value)
