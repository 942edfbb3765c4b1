"""Answering from the memory, with no model: stored answers, program templates and the vote."""
