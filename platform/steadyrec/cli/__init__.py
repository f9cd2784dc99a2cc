"""The commands: arguments in, one call of the API, output out."""
