"""Real models for the engines' tests, and the plain library calls that the engines must agree with."""

import torch

from steadyrec.llm.adapters import Adapter, save_adapter


def chat(text, system="You judge films. Answer briefly."):
    return [{"role": "system", "content": system}, {"role": "user", "content": text}]


FILM_QUESTIONS = [
    chat(f"A viewer liked {liked}. Would they like {film}? Answer Yes or No.")
    for liked in ("Alien and Blade Runner", "Bambi")
    for film in ("Dune", "The Texas Chain Saw Massacre", "Dumbo")
]


def random_model(family, vocabulary=24, **settings):
    """Two layers, with weights large enough that every token of a prompt changes the answer."""
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3}
    if family != "gpt2":
        shape |= {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
    config = AutoConfig.for_model(family, vocab_size=vocabulary, bos_token_id=1, eos_token_id=2, **shape | settings)
    return AutoModelForCausalLM.from_config(config).eval()


def plain_answer(model, tokens, max_tokens, stops):
    written = model.generate(
        torch.tensor([tokens]),
        attention_mask=torch.ones(1, len(tokens), dtype=torch.long),
        max_new_tokens=max_tokens,
        do_sample=False,
        eos_token_id=list(stops),
        pad_token_id=0,
    )
    return written[0, len(tokens) :].tolist()


@torch.no_grad()
def plain_logits(model, tokens, labels):
    return model(torch.tensor([tokens])).logits[0, -1, list(labels)].float()


def random_adapter(model, workspace, name):
    """Give the model a LoRA adapter that changes its answers, and store it. Returns the tuned model and the adapter."""
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(1)
    config = LoraConfig(r=8, lora_dropout=0.5, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    tuned = get_peft_model(model, config).eval()
    for parameter_name, parameter in tuned.named_parameters():
        if "lora_B" in parameter_name:
            torch.nn.init.normal_(parameter, std=0.4)
    save_adapter(workspace, name, tuned)
    return tuned, Adapter(workspace, name)
