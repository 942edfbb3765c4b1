"""What a run has spent, and its limits on tokens and money."""

from dataclasses import dataclass, field

from lampwright.agent.backbones.base import Cost
from lampwright.agent.settings import SpendingSettings
from lampwright.tasks.errors import LampwrightError


@dataclass
class Meter:
    settings: SpendingSettings
    earlier: Cost = field(default_factory=Cost)
    """What the run's results cost before it was interrupted."""
    recorded: Cost = field(default_factory=Cost)
    """What its results since have cost."""
    replied: Cost = field(default_factory=Cost)
    """What servers have replied since, which includes the problems that are under way."""

    def refuse_more(self) -> None:
        """Raises if a limit has been reached."""
        settings = self.settings
        spent = self.earlier + max(self.recorded, self.replied, key=lambda cost: cost.tokens)
        if settings.token_limit and spent.tokens >= settings.token_limit:
            reached = f"{spent.tokens:,} tokens, and token_limit is {settings.token_limit:,}"
        elif settings.money_limit and (money := settings.money(spent) or 0) >= settings.money_limit:
            reached = f"{money:.4g} in money, and money_limit is {settings.money_limit:g}"
        else:
            return
        raise LampwrightError(f"Stopped after {reached}. With a higher limit, the same command continues.")
