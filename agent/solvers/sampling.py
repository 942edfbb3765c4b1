"""The baselines that only sample: best-of-N and self-consistency. Each starts with the greedy reply."""

from collections.abc import Sequence

from lampwright.agent.backbones.base import Request
from lampwright.agent.solvers.search import Plan, Search, elect
from lampwright.rewards.candidates import Candidate, best, by_answer


class BestOfN(Search):
    def adapt(self, budget: int) -> Plan:
        return Plan([self.sample() for _ in range(min(self.settings.width, budget))])

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        if not self.settings.weighted:
            return best(candidates)
        return elect(self.problem, candidates, lambda group: sum(candidate.reward for candidate in group))


class SelfConsistency(Search):
    _lead = 0

    def first(self) -> list[Request]:
        return [self.greedy, *(self.sample() for _ in range(self.settings.budget // 2))]

    def adapt(self, budget: int) -> Plan:
        # The fewest votes that could put the leader out of reach.
        return Plan([self.sample() for _ in range(min(budget, (budget - self._lead) // 2 + 1))])

    def is_settled(self, candidates: Sequence[Candidate]) -> bool:
        votes = sorted([0, 0, *map(len, by_answer(self.problem, candidates))])
        self._lead = votes[-1] - votes[-2]
        uncast = self.settings.budget - sum(candidate.generation is not None for candidate in candidates)
        return self._lead > uncast or best(candidates).evidence.is_exact

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        return elect(self.problem, candidates, len)
