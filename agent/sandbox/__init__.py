"""Runs the programs that models write, without trusting them. docs/security.md says what is stopped where."""

from lampwright.agent.sandbox.fences import split_at_program
from lampwright.agent.sandbox.process import Execution, Limits
from lampwright.agent.sandbox.sandbox import Sandbox

__all__ = ["Execution", "Limits", "Sandbox", "split_at_program"]
