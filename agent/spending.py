"""What a run has spent, and its limits on tokens and money."""

from dataclasses import dataclass, field
from typing import Self

from pydantic import Field, model_validator

from lampwright.rewards.generation import Cost
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.tasks.settings import Section


class SpendingSettings(Section):
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)
    """Prices for a million tokens."""
    token_limit: int | None = Field(None, ge=1)
    money_limit: float | None = Field(None, gt=0)
    """A run stops here, and can be continued."""

    def money(self, cost: Cost) -> float | None:
        if self.input_price is None and self.output_price is None:
            return None
        return (
            (self.input_price or 0) * cost.prompt_tokens + (self.output_price or 0) * cost.completion_tokens
        ) / 1e6

    @model_validator(mode="after")
    def _refuse_a_limit_without_prices(self) -> Self:
        if self.money_limit and self.money(Cost()) is None:
            raise InputError("money_limit needs input_price and output_price, each for a million tokens.")
        return self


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
