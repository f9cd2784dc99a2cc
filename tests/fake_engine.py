"""A language model for tests: instant, deterministic, and able to run on Ray workers."""

import json
import re
import sys
import uuid
import zlib
from pathlib import Path

import numpy as np
from ray import cloudpickle

from steadyrec.llm.engines.base import Engine
from steadyrec.llm.model import Reply
from steadyrec.llm.options import LLMOptions
from steadyrec.llm.vectors import TextEncoder

# Workers cannot import this module, so its classes travel whole.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def words(text):
    return re.findall(r"\w+", text.lower())


class FakeEncoder(TextEncoder):
    """A bag of hashed words, so that texts with the same words lie close together."""

    memory = 0

    def __init__(self, name, gpus):
        self.name = self.identity = "fake-encoder"

    def load(self):
        pass

    def encode(self, texts):
        vectors = np.zeros((len(texts), 64), np.float32)
        for row, text in enumerate(texts):
            for word in words(text) or [""]:
                vectors[row, zlib.crc32(word.encode()) % 64] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class FakeEngine(Engine):
    """Raises on a prompt that holds FAILS. Its model's name is the folder in which it lists the prompts it gets."""

    kind = "fake"
    encoder = FakeEncoder

    def __init__(self, name, options, gpus):
        super().__init__("fake", options, gpus)
        self.log = Path(name)

    def write(self, conversation, decoding):
        """The words of the last message, each once."""
        text = self.cut(" ".join(dict.fromkeys(words(conversation[-1]["content"]))), decoding.max_tokens)
        return json.dumps(dict.fromkeys(decoding.fields, text)) if decoding.fields else text

    def weigh(self, conversation, adapter):
        """Rises with the share of the last line's words that came before it."""
        earlier, _, last = conversation[-1]["content"].strip().rpartition("\n")
        known = set(words(earlier))
        return (sum(word in known for word in words(last)) + 0.5) / (len(words(last)) + 1)

    def generate(self, conversations, decoding):
        texts = [self.write(each, decoding) for each in self._note(conversations)]
        return [
            Reply(text, self.count_prompt(each), self.count(text))
            for each, text in zip(conversations, texts, strict=True)
        ]

    def judge(self, conversations, adapter):
        return [Reply(self.weigh(each, adapter), self.count_prompt(each), 1) for each in self._note(conversations)]

    def _note(self, conversations):
        prompts = ["\n".join(message["content"] for message in each) for each in conversations]
        if len(prompts) > 1 and any("FAILS" in prompt for prompt in prompts):
            raise RuntimeError("a batch that fails whole")
        self.log.mkdir(parents=True, exist_ok=True)
        draft = self.log / uuid.uuid4().hex
        draft.write_text(json.dumps(prompts))
        draft.rename(draft.with_suffix(".json"))
        if "FAILS" in prompts[0]:
            raise RuntimeError("the prompt was made to fail")
        return conversations


def fake_options(folder, engine=FakeEngine, **options):
    """Options for the fake, or a subclass of it. It runs in this process, unless `llm_workers` says otherwise."""
    # Test modules cannot be imported by name, so a subclass is found through this one.
    name = engine.__name__
    globals()[name] = engine
    defaults = {"llm": str(Path(folder, "asked")), "llm_workers": 0, "llm_gpus": 0}
    return LLMOptions(**defaults | {"llm_engine": f"{__name__}:{name}"} | options)


def asked(folder):
    """Every prompt that the engines of `fake_options(folder)` were given, retries included."""
    return [prompt for path in Path(folder, "asked").glob("*.json") for prompt in json.loads(path.read_text())]
