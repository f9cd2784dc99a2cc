"""The baselines that are built for distribution shift."""
