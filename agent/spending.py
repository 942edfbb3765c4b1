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
    """A run stops here, and can be continued. These count the curator too."""
    curator_input_price: float | None = Field(None, ge=0)
    curator_output_price: float | None = Field(None, ge=0)
    """The prices of `curator_model`. Unless given, they are the solving model's."""
    curator_token_limit: int | None = Field(None, ge=1)
    curator_money_limit: float | None = Field(None, gt=0)
    """A run also stops when `curator_model` alone has spent this."""

    def money(self, cost: Cost) -> float | None:
        """None if no price is given."""
        own, curators = (self.input_price, self.output_price), self._curator_prices
        if own == curators == (None, None):
            return None
        theirs = (cost.curator_prompt_tokens, cost.curator_completion_tokens)
        ours = (cost.prompt_tokens - theirs[0], cost.completion_tokens - theirs[1])
        priced = zip((*own, *curators), (*ours, *theirs), strict=True)
        return sum((price or 0) * tokens for price, tokens in priced) / 1e6

    @property
    def _curator_prices(self) -> tuple[float | None, float | None]:
        given = (self.curator_input_price, self.curator_output_price)
        return (self.input_price, self.output_price) if given == (None, None) else given

    @model_validator(mode="after")
    def _refuse_a_limit_without_prices(self) -> Self:
        for prefix, limit in (("", self.money_limit), ("curator_", self.curator_money_limit)):
            if limit and self.money(Cost()) is None:
                raise InputError(
                    f"{prefix}money_limit needs {prefix}input_price and {prefix}output_price, each for a "
                    "million tokens."
                )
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

    def count(self, cost: Cost) -> None:
        self.replied += cost

    def refuse_more(self) -> None:
        """Raises if a limit has been reached."""
        settings = self.settings
        spent = self.earlier + max(self.recorded, self.replied, key=lambda cost: cost.tokens)
        curators = max(self.recorded.curators_part(), self.replied.curators_part(), key=lambda c: c.tokens)
        curators += self.earlier.curators_part()
        self._refuse_at("", spent, settings.token_limit, settings.money_limit)
        self._refuse_at("curator_", curators, settings.curator_token_limit, settings.curator_money_limit)

    def _refuse_at(
        self, prefix: str, spent: Cost, token_limit: int | None, money_limit: float | None
    ) -> None:
        if token_limit and spent.tokens >= token_limit:
            reached = f"{spent.tokens:,} tokens, and {prefix}token_limit is {token_limit:,}"
        elif money_limit and (money := self.settings.money(spent) or 0) >= money_limit:
            reached = f"{money:.4g} in money, and {prefix}money_limit is {money_limit:g}"
        else:
            return
        raise LampwrightError(f"Stopped after {reached}. With a higher limit, the same command continues.")


@dataclass(frozen=True)
class CuratorsMeter:
    """A run's meter, as a separate curator's server sees it."""

    meter: Meter

    def count(self, cost: Cost) -> None:
        self.meter.count(cost.as_curators())

    def refuse_more(self) -> None:
        self.meter.refuse_more()
