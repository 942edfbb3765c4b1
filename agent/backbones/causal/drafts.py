"""Guessing a reply's next tokens from its own prompt, so that one pass can check several of them.

A reply often follows a recalled example, or repeats part of the question. Wherever the last token has
occurred before, what came next gets a vote, which counts for more the further back the two places agree.
A guess at the whole reply, where there is one, votes in the same way.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

LONGEST = 11

_LONGEST_MATCH = 12
_PLACES = 32  # Only a token's latest occurrences vote.
_LIKELIER = 2
_DOUBT = 2.0  # The votes for a token that has not come next anywhere.
_TRUST = 4.0  # So many guesses' worth of evidence that a reply follows its prompt as well as most do.


class Drafter:
    """Guesses for one reply, whose tokens may only grow."""

    def __init__(self, limit: int, likely: Sequence[list[int]] = (), ends: Collection[int] = ()) -> None:
        """The prompt and the reply together have at most `limit` tokens.

        Each `likely` text is the prompt's end and a guess at the reply. Each outvotes those before it.
        """
        self._likely = [(text, _places_in(text), _LIKELIER**rank) for rank, text in enumerate(likely, 1)]
        self._limit, self._ends, self._indexed = limit, ends, 0
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._last: list[tuple[int, int, float]] = []
        self._right = self._expected = _TRUST

    def draft(self, tokens: list[int], least_chance: float) -> list[int]:
        """Tokens to follow these, for as long as the chance that all are right is at least the given one."""
        self._catch_up(tokens)
        guessed, chance = list(tokens), 1.0
        while len(guessed) < min(len(tokens) + LONGEST, self._limit - 1) and (votes := self._votes(guessed)):
            [(token, count)] = votes.most_common(1)
            share = count / (votes.total() + _DOUBT)
            chance *= share * min(1, self._right / self._expected)
            if chance < least_chance or token in self._ends:  # No pass is needed after the end.
                break
            self._last.append((len(guessed), token, share))
            guessed.append(token)
        return guessed[len(tokens) :]

    def _catch_up(self, tokens: list[int]) -> None:
        """Indexes the new tokens, and notes how the last draft fared, since a sampled reply strays more."""
        for place in range(self._indexed, len(tokens) - 1):
            self._places[tokens[place]].append(place)
        self._indexed = len(tokens) - 1
        for place, token, share in self._last:
            self._expected += share
            if tokens[place : place + 1] != [token]:
                break
            self._right += 1
        self._last = []

    def _votes(self, tokens: list[int]) -> Counter[int]:
        votes = Counter[int]()
        for text, places, weight in [(tokens, self._places, 1), *self._likely]:
            for place in reversed(places[tokens[-1]][-_PLACES:]):
                length, longest = 1, min(_LONGEST_MATCH, place + 1, len(tokens))
                while length < longest and text[place - length] == tokens[-1 - length]:
                    length += 1
                votes[text[place + 1]] += weight * length**2
        return votes


def _places_in(text: list[int]) -> defaultdict[int, list[int]]:
    places = defaultdict(list)
    for place, token in enumerate(text[:-1]):
        places[token].append(place)
    return places
