"""The graph that solves problems, and the solvers, backbones and sandbox that it drives."""
