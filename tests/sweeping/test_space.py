import pytest

from steadyrec.errors import InputError
from steadyrec.sweeping.space import extremes
from steadyrec.sweeping.space_file import BASELINES, BUILT_IN, load_space

SMALL = "methods:\n  lightgcn:\n    layers: [1, 2]\n    learning_rate: {low: 1e-3, high: 1e-1, log: true}\n"


def no_llm(recipe):
    return "no LLM" if recipe.uses_llm else None


@pytest.mark.parametrize("name", ["demo", "default", "invgcllm", "cllmr", "ablations"])
def test_a_built_in_space_starts_with_the_baselines_and_reaches_every_method(name):
    space = load_space(name)
    assert tuple(space.entries)[:3] == BASELINES
    assert space.trials >= len(space.entries)
    assert load_space(BUILT_IN / f"{name}.yaml") == space


def test_the_default_space_holds_the_papers_values_and_keeps_the_llm_cheap():
    space = load_space("default")
    assert {"invgcllm", "cllmr"} <= space.within(5).entries.keys()
    for method in ("invgcllm", "cllmr"):
        paper = space.entries[f"{method}-paper"].recipe().values()
        for key, spread in space.entries[method].searched.items():
            ends = extremes(spread)
            assert paper[key] in ends or min(ends) < paper[key] < max(ends)
    assert space.entries["invgcllm"].searched["bpr_weight"].high == 100
    assert len({recipe.causal for recipe in space.entries["invgcllm"].evidence_recipes() if recipe.causal}) <= 4
    assert not any(recipe.uses_llm for recipe in space.within(3).evidence_recipes())


def test_the_first_trial_is_the_defaults_moved_into_the_space(space_from):
    entry = space_from("methods: {lightgcn: {layers: [1, 2], dimensions: {low: 64, high: 99}, epochs: 5}}").entries
    assert entry["lightgcn"].first == {"layers": 2, "dimensions": 64, "epochs": 5}


def test_a_method_can_be_entered_twice_and_a_list_of_names_will_do(space_from):
    space = space_from("methods: {wide: {method: ease, ridge: 5}}")
    assert space.entries["wide"].recipe().method == "ease"
    assert list(space_from("methods: [sgl, ease]").entries) == ["popularity", "lightgcn", "sgl", "ease"]


@pytest.mark.parametrize(
    "saved",
    [
        SMALL.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL.encode("utf-16"),
        SMALL.replace("1e-3", "0.001").replace("[1, 2]", "['1', 2.0, 2]").encode(),
        ("# mine\n---\nseeds: 7\n" + SMALL).encode(),
    ],
)
def test_how_a_file_was_saved_does_not_change_the_sweep(space_from, saved):
    assert space_from(saved).identity() == space_from(SMALL).identity()


def test_a_changed_space_has_another_identity(space_from):
    changed = (
        SMALL.replace("1e-1", "2e-1"),
        SMALL + "    epochs: 9\n",
        SMALL + "  sgl:\n",
        "objective: hit@10\n" + SMALL,
    )
    assert len({repr(space_from(text).identity()) for text in (SMALL, *changed)}) == 5


def test_evidence_covers_each_score_setting_at_the_largest_k(space_from):
    space = space_from(
        "methods: {invgcllm: {environments: [2, 4], invariant_ratio: [0.5, 0.9], candidates: {low: 5, high: 70},"
        " layers: [1, 2, 3]}}"
    )
    views = [(recipe.causal, recipe.views) for recipe in space.evidence_recipes() if recipe.causal]
    largest = {(causal.environments, causal.invariant_ratio) for causal, each in views if each.candidates == 70}
    assert largest == {(2, 0.5), (2, 0.9), (4, 0.5), (4, 0.9)}


def test_what_cannot_run_is_left_out_with_its_reason(space_from):
    space, left_out = space_from("methods: {invgcllm: , cllmr: {text: [profiles, raw]}}").narrowed(no_llm)
    assert left_out == {"invgcllm": "no LLM"}
    assert space.entries["cllmr"].first == {"text": "raw"}
    assert space.entries["cllmr"].searched["text"].choices == ("raw",)


BOMB = "shared: [&a0 [1, 1], " + ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(60)) + "]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods: {lightgnc: }", "Did you mean 'lightgcn'"),
        ("methods: {lightgcn: {layer: [1, 2]}}", "Did you mean 'layers'"),
        ("method: {ease: }", "Did you mean 'methods'"),
        ("methods: {ease: {ridge: {low: 1, hihg: 2}}}", "Did you mean 'high'"),
        ("objective: ndcg@2\nmethods: [ease]", "Did you mean 'ndcg@20'"),
        ("methods: {ease: {ridge: {low: 3, high: 2}}}", "low must be below"),
        ("methods: {lightgcn: {weight_decay: {low: 0, high: 2, log: true}}}", "above 0"),
        ("methods: {lightgcn: {layers: [1, 99]}}", "layers 99"),
        ("methods: {lightgcn: {layers: {low: 1, high: 2.5}}}", "layers 2.5"),
        ("methods: {lightgcn: {layers: []}}", "must list"),
        ("methods: {lightgcn: 3}", "followed by its settings"),
        ("methods: {invgcllm: {environments: {low: 2, high: 5}}}", "takes a list"),
        ("methods: {invgcllm: {candidates: {low: 0.1, high: 5}}}", "shares below 1 or counts"),
        ("methods: {invgcn: {environments: [1,2,3,4,5,6], score_steps: [1,2,3,4,5,6]}}", "36 sets"),
        ("methods: {blend: {method: ease}}", "not start with 'blend'"),
        ("methods:\n  ease:\n  ease: {ridge: 3}", "'ease' is given twice"),
        ("methods:\n\tease:", "Line 2"),
        ("methods: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (BOMB + "methods: {ease: {ridge: *a60}}", "single value"),
        ("#" * 200_000, "at most"),
        ("trials: 3", "methods"),
        ("", "mapping"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named_in_one_line(space_from, text, message):
    with pytest.raises(InputError, match=r"^mine\.yaml: [^\n]*$") as caught:
        space_from(text)
    assert message in str(caught.value)


def test_an_unknown_space_is_named():
    with pytest.raises(InputError, match="Did you mean 'default'"):
        load_space("defualt")
    with pytest.raises(InputError, match=r"no file absent\.yaml"):
        load_space("absent.yaml")
