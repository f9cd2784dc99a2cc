"""Prompts, engines, stored answers, LoRA and text vectors."""
