"""Solvers: each proposes candidates for one problem, and adapts to their rewards."""
