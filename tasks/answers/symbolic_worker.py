"""The child process of `symbolic`: reads a JSON pair of LaTeX strings a line, and prints true or false."""

import contextlib
import dataclasses
import faulthandler
import json
import sys
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify

MAX_MEMORY = 2 * 2**30

# Units are gone by now, and math-verify's list of them would make 2t equal 2.
_LATEX = LatexExtractionConfig(
    normalization_config=dataclasses.replace(LatexExtractionConfig().normalization_config, units=False)
)


def equivalent(target: str, answer: str) -> bool:
    expected, given = _parse(target), _parse(answer)
    return (
        expected is not None
        and given is not None
        and verify(expected, given, timeout_seconds=None, allow_set_relation_comp=True)
        and not _unsolved(given, expected)
        and not _unsolved(expected, given)
        and not _far_apart(expected, given)
    )


def _parse(latex: str) -> Any:
    # LaTeX only: math-verify hands plain expressions to SymPy's parser, which evaluates them.
    found = parse(f"${latex}$", [_LATEX], "no_fallback", "first_match", parsing_timeout=0)
    return found[0] if found else None


def _unsolved(equation: Any, value: Any) -> bool:
    """math-verify takes any equation for its right side, though 2x + 1 = 5 does not say 5."""
    if not (isinstance(equation, sympy.Eq) and isinstance(value, sympy.Expr)):
        return False
    return bool(equation.lhs.free_symbols) and isinstance(equation.lhs, sympy.Add | sympy.Mul | sympy.Pow)


def _far_apart(a: Any, b: Any) -> bool:
    """math-verify's tolerance is absolute, so to it all tiny numbers are equal."""
    if not all(isinstance(side, sympy.Expr) and side.is_number and side.is_finite for side in (a, b)):
        return False
    try:
        x, y = a.evalf(30, chop=False), b.evalf(30, chop=False)
        return bool(abs(x - y) > 1e-5 * max(abs(x), abs(y))) and sympy.simplify(a - b) != 0
    except TypeError:  # a percentage, which SymPy leaves unevaluated
        return False


def main(seconds: float) -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    _parse("x^2")  # the grammar loads on first use, which is not the first answer's time to spend
    for line in sys.stdin:
        # This watchdog is a C thread: it ends the process even while one multiplication holds the GIL.
        faulthandler.dump_traceback_later(seconds, exit=True)
        verdict = equivalent(*json.loads(line))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(verdict), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]))
