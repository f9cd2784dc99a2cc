"""The model that every method ends as, and how its rankings are measured."""
