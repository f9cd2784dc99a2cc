"""CLLMR: text vectors through a spectrum-based encoder, and counterfactual inference."""
