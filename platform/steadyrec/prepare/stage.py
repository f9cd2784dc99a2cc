"""The LLM stage: plan every step, say what it will cost, and then run it."""

from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa

from steadyrec.cluster.asking import Asker
from steadyrec.data.dataset import Split
from steadyrec.llm.costs import Usage
from steadyrec.llm.prompts import Prompts
from steadyrec.models.evidence import Evidence, TextSource
from steadyrec.prepare.audit import profile_table, samples, store_audit, verdict_table
from steadyrec.prepare.candidates import Shortlist
from steadyrec.prepare.conversations import Conversations
from steadyrec.prepare.facts import Facts
from steadyrec.prepare.judge import Judge
from steadyrec.prepare.options import PrepareOptions
from steadyrec.prepare.profiles import ProfileWriter
from steadyrec.prepare.vectors import profile_vectors, raw_vectors


class Stage:
    """Making one checks the models and the templates, so that a mistake in them shows before any long work."""

    def __init__(
        self, asker: Asker, split: Split, options: PrepareOptions, sources: Collection[TextSource], judges: bool
    ) -> None:
        self._asker, self._split, self._options, self._sources = asker, split, options, sources
        self._facts = Facts(split.train)
        unwritten = any(text.profiles is None for text in (split.train.user_text, split.train.item_text))
        self._writes = "profiles" in sources and unwritten and asker.options.enabled
        self._conversations = None
        if sources:
            _ = asker.encoder
        if self._writes or judges:
            sizes = options.sizes(asker.engine.on_cpu, asker.engine.context)
            prompts = Prompts(sizes.prompt_size, options.prompts)
            self._conversations = Conversations(self._facts, prompts, sizes, asker.engine)

    def run(self, shortlists: Mapping[str, Shortlist], seed: int) -> tuple[Evidence, dict[str, Any]]:
        asker, conversations, train = self._asker, self._conversations, self._split.train
        judge = writer = None
        if conversations:
            judge = Judge(asker, conversations, shortlists, self._options.lora, seed) if shortlists else None
            writer = ProfileWriter(asker, conversations) if self._writes else None
        for step in judge, writer:
            if step:
                step.plan()
        asker.announce()

        # The judge goes first, because fine-tuning needs the hardware that the workers then keep.
        judgement = judge.run() if judge else None
        written = writer.run() if writer else {}
        evidence = Evidence(causal=judgement.evidence if judgement else {})
        if "profiles" in self._sources:
            texts = {side: profiles.texts for side, profiles in written.items()}
            evidence.text["profiles"] = profile_vectors(self._facts, texts, asker.embed)
        if "raw" in self._sources:
            evidence.text["raw"] = raw_vectors(self._facts, asker.embed)

        summary = asker.usage()
        tables: dict[str, pa.Table] = {}
        if written:
            tables["profiles"] = profile_table(train, written)
            statuses = tables["profiles"]["status"].to_pylist()
            summary["profiles"] = {
                "written": statuses.count("written"),
                "fallbacks": len(statuses) - statuses.count("written"),
            }
        if judgement:
            summary["judge"] = judgement.summary
            if judgement.rows:
                tables["verdicts"] = verdict_table(train, judgement.rows)
            if lora := judgement.summary["lora"]:
                tuning = Usage(prompt_tokens=lora["tokens"], seconds=lora["seconds"]).as_json()
                summary |= {name: round(summary[name] + spent, 2) for name, spent in tuning.items()}
                summary["steps"] = {"fine-tuning": tuning, **summary["steps"]}
        if self._sources:
            summary["text_model"] = asker.encoder.identity
        if conversations:
            summary |= {"revision": asker.engine.identity, "prompts": conversations.prompts.hash}
            summary |= {"sizes": vars(conversations.sizes), "samples": samples(tables)}
        if tables:
            summary["audit"] = store_audit(asker.workspace, self._split.name, tables, summary)
        return evidence, summary
