"""The client's end of a search that needs latents, and so runs on the host."""

from collections.abc import Sequence
from dataclasses import replace

from lampwright.agent.backbones.base import Request
from lampwright.agent.executors.host import wire
from lampwright.agent.executors.host.backbone import HostedRequest, handle_of, prompted
from lampwright.agent.executors.host.link import Link
from lampwright.agent.solvers.search import Candidate, Plan, Search
from lampwright.agent.solvers.settings import SearchSettings
from lampwright.tasks.problem import Problem


class RemoteSearch(Search):
    """The graph observes a round, asks if it settles the search, and chooses. One call answers all three."""

    def __init__(self, link: Link, problem: Problem, greedy: Request, settings: SearchSettings) -> None:
        super().__init__(problem, greedy, settings)
        self._link = link
        # The row is for the user's checker, which runs here.
        start = wire.Start(problem=replace(problem, row={}), greedy=prompted(greedy), settings=settings)
        self._opening = link.call(start, wire.Planned)

    def first(self) -> list[Request]:
        return self._requests(self._opening)

    def observe(self, scored: Sequence[Candidate], candidates: Sequence[Candidate]) -> None:
        call = wire.Review(
            search=self._opening.search,
            candidates=[_for_host(candidate) for candidate in candidates],
            scored=[candidate.number for candidate in scored],
        )
        self._review = self._link.call(call, wire.Reviewed)

    def is_settled(self, candidates: Sequence[Candidate]) -> bool:
        return self._review.is_settled

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        return candidates[self._review.choice]

    def adapt(self, budget: int) -> Plan:
        plan = self._link.call(wire.Adapt(search=self._opening.search, budget=budget), wire.Planned)
        return Plan(self._requests(plan), plan.events, plan.cost)

    def _requests(self, plan: wire.Planned) -> list[Request]:
        messages, cap = self.greedy.messages, self.greedy.max_tokens
        return [HostedRequest(messages, cap, clamps=r.clamps, handle=r.handle) for r in plan.requests]


def _for_host(candidate: Candidate) -> wire.ScoredCandidate:
    fields = vars(candidate) | {
        "generation": handle_of(candidate.generation),
        "checked": bool(candidate.verdict),
    }
    return wire.ScoredCandidate(**{name: fields[name] for name in wire.ScoredCandidate.model_fields})
