"""Which engine and model the options mean."""

from collections.abc import Callable
from importlib.util import find_spec
from pkgutil import resolve_name

from steadyrec.errors import InputError
from steadyrec.llm.engines.base import Engine
from steadyrec.llm.options import CPU_MODEL, ENGINES, GPU_MODEL, LLMOptions
from steadyrec.llm.vectors import TextEncoder


def choose_engine(options: LLMOptions, count_gpus: Callable[[], int]) -> Engine:
    """The engine, with nothing loaded yet."""
    kind, name, gpus = settle(options, count_gpus)
    return _engine_class(kind)(name, options, gpus)


def settle(options: LLMOptions, count_gpus: Callable[[], int]) -> tuple[str, str, int]:
    """The engine, model and GPUs a copy. `count_gpus` may join a cluster, so it is called only if that matters."""
    if not options.enabled:
        raise InputError("This needs a language model, but --llm is none.")
    gpus = 0 if options.llm_url else _gpus_per_copy(options, count_gpus)
    kind = options.llm_engine
    if kind == "auto":
        kind = "openai" if options.llm_url else "vllm" if gpus and find_spec("vllm") else "transformers"
    return kind, options.llm or (GPU_MODEL if gpus and kind == "vllm" else CPU_MODEL), gpus


def choose_encoder(options: LLMOptions, count_gpus: Callable[[], int]) -> TextEncoder:
    encoder = _engine_class(options.llm_engine).encoder if ":" in options.llm_engine else TextEncoder
    return encoder(options.text_model, _gpus_per_copy(options, count_gpus))


def _gpus_per_copy(options: LLMOptions, count_gpus: Callable[[], int]) -> int:
    if options.llm_gpus == 0:
        return 0
    present = count_gpus()
    if (options.llm_gpus or 0) > present:
        raise InputError(f"--llm-gpus is {options.llm_gpus}, but there are {present} GPUs.")
    return options.llm_gpus or min(present, 1)


def _engine_class(kind: str) -> type[Engine]:
    try:
        found = resolve_name(ENGINES.get(kind, kind))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the engine {kind}: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, Engine)):
        raise InputError(f"{kind} is no subclass of steadyrec.llm.engines.base.Engine.")
    return found
