"""Decides which of a program's numbers are the problem's values, and which equal one by chance.

Running the program cannot settle that, since every choice solves the source problem. So where the program's
structure leaves real doubt, the value is not matched, and the skill applies only to problems that share it.
"""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from difflib import SequenceMatcher

from lampwright.memory.reuse.templates.sites import Role, Site
from lampwright.memory.reuse.templates.values import Mention

# Numbers that programs bring along themselves: small counts, halves, hours, percentages, degrees.
_COMMON_CONSTANTS = {*range(-1, 13), 0.5, 24, 60, 100, 180, 360, 1000}

Matches = dict[Site, int]
"""Each site is mapped to the position in the question of the value that it stands for."""


def match_sites(sites: Sequence[Site], given: Sequence[Mention]) -> Matches:
    matches = _match_runs(sites, [mention.value for mention in given])
    for value in {site.value for site in sites}:
        positions = [position for position, mention in enumerate(given) if mention.value == value]
        rest = [site for site in sites if site.value == value and site not in matches]
        unmatched = [position for position in positions if position not in matches.values()]
        numbers = _match_numbers([site for site in rest if site.role != Role.TEXT], positions, unmatched)
        if numbers is None:
            matches = {site: position for site, position in matches.items() if site.value != value}
        else:
            matches |= numbers | _match_texts(rest, {position: given[position] for position in positions})
    return matches


def _match_runs(sites: Sequence[Site], values: Sequence[Decimal]) -> Matches:
    """Matches numbers that a statement gives in the question's order, as in a list, call or equation."""
    statements: defaultdict[object, list[Site]] = defaultdict(list)
    for site in sites:
        if site.role != Role.INCIDENTAL:
            statements[site.statement].append(site)
    matches: Matches = {}
    for written in statements.values():
        taken = set(matches.values())
        free = [None if position in taken else value for position, value in enumerate(values)]
        # Two equal lists in a program are two lists in the question, if it has two.
        fresh, repeated = _align(written, free), _align(written, values)
        matches |= fresh if len(fresh) >= len(repeated) else repeated
    return matches


def _align(sites: Sequence[Site], values: Sequence[Decimal | None]) -> Matches:
    matcher = SequenceMatcher(None, [site.value for site in sites], values, autojunk=False)
    runs = (run for run in matcher.get_matching_blocks() if run.size > 1)
    return {sites[run.a + step]: run.b + step for run in runs for step in range(run.size)}


def _match_numbers(
    sites: Sequence[Site], positions: Sequence[int], unmatched: Sequence[int]
) -> Matches | None:
    """Matches the numbers that equal one value, or gives None if there is no telling which is which."""
    if not sites:
        return {}
    value = sites[0].value
    likely = [site for site in sites if site.role < Role.INCIDENTAL]
    if likely and len(positions) == 1 and value not in _COMMON_CONSTANTS:
        return dict.fromkeys(likely, positions[0])
    if not unmatched:
        return {}
    named = [site for site in sites if site.role == Role.NAMED]
    for candidates in (named, likely, likely if value in (0, 1, 2) else sites):
        if len(candidates) == len(unmatched):
            return dict(zip(candidates, unmatched, strict=True))
    return None if likely else {}


def _match_texts(sites: Sequence[Site], given: dict[int, Mention]) -> Matches:
    """Matches lone numbers in strings. The character before one tells equal values apart."""
    matches: Matches = {}
    for site in sites:
        if site.mention is not None:
            alike = [position for position, mention in given.items() if mention.lead == site.mention.lead]
            if len(choices := alike or list(given)) == 1:
                matches[site] = choices[0]
    return matches
