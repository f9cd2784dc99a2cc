"""InvGCLLM: causal scores for edges, and contrast with the views that an LLM edits."""
