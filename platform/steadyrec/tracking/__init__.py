"""MLflow runs, the pyfunc and the model registry."""
