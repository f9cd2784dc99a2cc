"""The public steps as functions, one module for each."""
