"""Judging a candidate: verifier prompts, rules, checkers and the oracle."""
