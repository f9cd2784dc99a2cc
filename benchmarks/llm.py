"""Times verdicts and profiles on the transformers engine, beside a plain batched `generate` loop on the same prompts.

python benchmarks/llm.py DATA [--llm MODEL] [--prompts N]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

from steadyrec.cli.output import print_table
from steadyrec.cluster.asking import Asker
from steadyrec.data.load import load_split
from steadyrec.llm.chat import Conversation
from steadyrec.llm.checkpoint import fastest_dtype
from steadyrec.llm.options import DEMO_MODEL, LLMOptions
from steadyrec.llm.prompts import Prompts
from steadyrec.prepare.conversations import Conversations
from steadyrec.prepare.facts import Facts
from steadyrec.prepare.options import PrepareOptions
from steadyrec.workspace import Workspace

PLAIN_BATCH = 32


def plain_loop(model: Any, tokenizer: Any, conversations: Sequence[Conversation], max_tokens: int) -> None:
    for first in range(0, len(conversations), PLAIN_BATCH):
        inputs = tokenizer.apply_chat_template(
            conversations[first : first + PLAIN_BATCH], add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        tokenizer.batch_decode(model.generate(**inputs.to(model.device), max_new_tokens=max_tokens))


def per_second(run: Callable[[Sequence[Conversation]], object], conversations: Sequence[Conversation]) -> float:
    started = time.perf_counter()
    run(conversations)
    return len(conversations) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--llm", default=DEMO_MODEL)
    parser.add_argument("--prompts", type=int, default=128)
    arguments = parser.parse_args()

    train, generator = load_split(arguments.data).train, np.random.default_rng(0)
    with TemporaryDirectory() as home:
        asker = Asker(LLMOptions(llm=arguments.llm, llm_engine="transformers", llm_workers=0), Workspace.open(home))
        engine = asker.engine
        sizes = PrepareOptions().sizes(engine.on_cpu, engine.context)
        prompts = Conversations(Facts(train), Prompts(sizes.prompt_size), sizes, engine)
        # Edges drawn at random seldom share a user, which is the worst case for the engine.
        edges = generator.permutation(train.matrix.nnz)[: arguments.prompts]
        pairs = zip(train.edge_users[edges].tolist(), train.edge_items[edges].tolist(), strict=True)
        verdicts = [prompts.for_verdict(user, item, "low", item) for user, item in pairs]
        users = generator.permutation(len(train.users))[: arguments.prompts].tolist()
        profiles = list(filter(None, (prompts.for_user(user, [""] * len(train.items)) for user in users)))
        jobs = {"verdicts": (verdicts, 1), "profiles": (profiles, sizes.profile_tokens)}

        engine.load()
        ours = {
            "verdicts": per_second(partial(asker.judge, "verdicts"), verdicts),
            "profiles": per_second(partial(asker.generate, "profiles", max_tokens=sizes.profile_tokens), profiles),
        }
        best_dtype, device = fastest_dtype(engine.on_cpu), "cpu" if engine.on_cpu else "cuda"
        rows = [(job, "steadyrec", len(jobs[job][0]), f"{speed:.2f}", "") for job, speed in ours.items()]
        asker.release()

    tokenizer = AutoTokenizer.from_pretrained(arguments.llm, padding_side="left")
    # The checkpoint's own dtype may be emulated and very slow, so the loop at the defaults runs one batch only.
    for name, settings, count in [("defaults", {}, PLAIN_BATCH), ("tuned dtype", {"dtype": best_dtype}, None)]:
        model = AutoModelForCausalLM.from_pretrained(arguments.llm, **settings).to(device)
        for job, (conversations, max_tokens) in jobs.items():
            some = conversations[:count]
            speed = per_second(partial(plain_loop, model, tokenizer, max_tokens=max_tokens), some)
            rows.append(
                (job, f"generate, {name} ({model.dtype})", len(some), f"{speed:.2f}", f"{ours[job] / speed:.1f}")
            )
    print_table(["job", "how", "prompts", "prompts/s", "steadyrec is faster by"], sorted(rows, key=lambda row: row[0]))


if __name__ == "__main__":
    main()
