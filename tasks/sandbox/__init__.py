"""Runs the programs that models write, without trusting them. docs/security.md says what is stopped where."""

from lampwright.tasks.fences import split_at_program
from lampwright.tasks.sandbox.process import Execution, Limits
from lampwright.tasks.sandbox.sandbox import Sandbox

__all__ = ["Execution", "Limits", "Sandbox", "split_at_program"]
