"""The client's end of a search that needs latents, and so runs on the host."""

from collections.abc import Sequence

from lampwright.agent.backbones.base import Request
from lampwright.agent.remote import wire
from lampwright.agent.remote.backbone import HostedRequest, handle_of, prompted
from lampwright.agent.remote.link import Link
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Candidate, Plan, Search
from lampwright.tasks.problem import Problem


class RemoteSearch(Search):
    """The graph observes a round, asks if it settles the search, and chooses. One call answers all three."""

    def __init__(self, link: Link, problem: Problem, greedy: Request, settings: Settings) -> None:
        super().__init__(problem, greedy, settings)
        self._link = link
        start = wire.Start(
            problem=problem, greedy=prompted(greedy), settings=wire.SearchSettings.of(settings)
        )
        self._opening = link.call(start, wire.Planned)
        self._unreported: list[int] | None = None
        self._review: wire.Reviewed | None = None

    def first(self) -> list[Request]:
        return self._requests(self._opening)

    def observe(self, scored: Sequence[Candidate]) -> None:
        self._unreported, self._review = [candidate.number for candidate in scored], None

    def is_settled(self, candidates: Sequence[Candidate]) -> bool:
        return self._reviewed(candidates).is_settled

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        choice = self._reviewed(candidates).choice
        return next(candidate for candidate in candidates if candidate.number == choice)

    def adapt(self, budget: int) -> Plan:
        self._review = None
        plan = self._link.call(wire.Adapt(search=self._opening.search, budget=budget), wire.Planned)
        return Plan(self._requests(plan), plan.events, plan.cost)

    def _reviewed(self, candidates: Sequence[Candidate]) -> wire.Reviewed:
        if self._review is None:
            # All of them every time, since a round can change the rewards of earlier ones.
            standings = [_standing(candidate) for candidate in candidates]
            call = wire.Review(search=self._opening.search, candidates=standings, scored=self._unreported)
            self._review, self._unreported = self._link.call(call, wire.Reviewed), None
        return self._review

    def _requests(self, plan: wire.Planned) -> list[Request]:
        return [
            HostedRequest(
                self.greedy.messages, self.greedy.max_tokens, clamps=each.clamps, handle=each.handle
            )
            for each in plan.requests
        ]


def _standing(candidate: Candidate) -> wire.Standing:
    fields = {name: getattr(candidate, name) for name in wire.Standing.model_fields}
    return wire.Standing(**fields | {"generation": handle_of(candidate.generation)})
