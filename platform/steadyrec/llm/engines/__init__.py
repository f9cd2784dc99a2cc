"""Three ways to run a language model, behind one interface."""
