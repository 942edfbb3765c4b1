"""Solving with the model of a `lampwright serve`, while the memory, sandbox and answer key stay here."""
