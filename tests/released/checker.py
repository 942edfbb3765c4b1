"""A checker as the first release took them: two positional strings in, and a bool out."""

import math
import re


def check(question: str, answer: str) -> bool:
    """The answer is a model's text: parse it, never `eval` it, and return False for nonsense."""
    total = int(re.findall(r"\d+", question)[0])
    written = answer.replace(" ", "").removeprefix(f"{total}=").removesuffix(f"={total}")
    pair = re.fullmatch(r"(\d{1,9})[+,](\d{1,9})", written)
    if pair is None:
        return False
    a, b = map(int, pair.groups())
    return a + b == total and is_prime(a) and is_prime(b)


def is_prime(n: int) -> bool:
    return n > 1 and all(n % divisor for divisor in range(2, math.isqrt(n) + 1))
