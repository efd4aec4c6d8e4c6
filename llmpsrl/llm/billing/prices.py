"""What a call cost, and the most that it can cost, from the table that genai-prices ships."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from llmpsrl.llm.model import Usage
from llmpsrl.llm.providers.spec import ModelSpec, split_price

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


class Rates(NamedTuple):
    """Dollars per million tokens, for every token of a call whose input exceeds `above`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    thinking: float
    per_call: float = 0.0
    above: int = -1


Tariff = tuple[Rates, ...]
"""Tiers, by rising `above`."""


@dataclass(frozen=True)
class Price:
    tariffs: tuple[Tariff, ...]
    """Every tariff that may apply: some depend on the date or the time of day."""
    tariff_at: Callable[[datetime], Tariff] | None = None
    """Gives the tariff in force at a time, if there are several."""

    @classmethod
    def flat(cls, read: float, written: float) -> "Price":
        return cls(((Rates(read, written, read, read, written),),))

    def cost(self, usage: Usage, when: datetime | None = None) -> float:
        """US dollars for one call, made now unless `when` says otherwise."""
        tariff = self.tariff_at(when or datetime.now(UTC)) if self.tariff_at else self.tariffs[0]
        rates = next(tier for tier in reversed(tariff) if usage.input > tier.above)
        millionths = (
            (usage.input - usage.cache_read - usage.cache_write) * rates.input
            + usage.cache_read * rates.cache_read
            + usage.cache_write * rates.cache_write
            + (usage.output - usage.thinking) * rates.output
            + usage.thinking * rates.thinking
        )
        return millionths / 1e6 + rates.per_call

    def worst_case(self, input_tokens: int, output_tokens: int) -> float:
        """No call with at most these counts costs more, whenever it is made."""
        return max(
            (
                input_tokens * max(rates.input, rates.cache_read, rates.cache_write)
                + output_tokens * max(rates.output, rates.thinking)
            )
            / 1e6
            + rates.per_call
            for tariff in self.tariffs
            for rates in tariff
            if input_tokens > rates.above
        )


def price_of(spec: ModelSpec) -> Price | None:
    """None means unknown, which is not the same as free."""
    if spec.settings.price is not None:
        return Price.flat(*split_price(spec.settings.price))
    if spec.row.free and spec.self_hosted:
        return Price.flat(0.0, 0.0)
    return _listed(spec.row.prices, spec.id) if spec.row.prices else None


@cache
def _listed(provider: str, model_id: str) -> Price | None:
    """The rates as floats: `genai_prices.calc_price` takes 0.2 ms a call, and gives no bound."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(model_id, None, provider, None)
    except LookupError:
        return None
    listed = model.prices
    prices = [each.prices for each in listed] if isinstance(listed, list) else [listed]
    # The table lists both free models and those of no fixed price without any rates.
    if any(price.input_mtok is None for price in prices):
        return Price.flat(0.0, 0.0) if model_id.endswith(":free") else None
    tariffs = {id(price): _tariff(price) for price in prices}
    if len(tariffs) == 1:
        return Price(tuple(tariffs.values()))
    return Price(tuple(tariffs.values()), lambda when: tariffs[id(model.get_prices(when))])


def _tariff(price: "ModelPrice") -> Tariff:
    from genai_prices.types import TieredPrices

    def rate(key: str, above: int, otherwise: float = 0.0) -> float:
        value = getattr(price, key)
        if isinstance(value, TieredPrices):
            reached = [tier.price for tier in value.tiers if tier.start <= above]
            value = reached[-1] if reached else value.base
        return otherwise if value is None else float(value)

    def rates(above: int) -> Rates:
        read, written = rate("input_mtok", above), rate("output_mtok", above)
        return Rates(
            input=read,
            output=written,
            cache_read=rate("cache_read_mtok", above, read),
            cache_write=rate("cache_write_mtok", above, read),
            thinking=rate("output_reasoning_mtok", above, written),
            per_call=rate("requests_kcount", above) / 1000,
            above=above,
        )

    tiered = [value for value in vars(price).values() if isinstance(value, TieredPrices)]
    starts = {tier.start for value in tiered for tier in value.tiers}
    return tuple(map(rates, sorted({-1, *starts})))
