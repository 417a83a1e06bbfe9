"""The one cost function. It estimates what a harness didn't know, from the owner's prices or genai-prices."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from functools import cache, lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace
lazy from genai_prices import Usage as Probe
lazy from genai_prices import calc_price
lazy from genai_prices.data_snapshot import get_snapshot

from hermarium.days import day_of
from hermarium.model import Usage
from hermarium.settings import Price
from hermarium.vault import View

# How many times the standard price fast mode costs. genai-prices doesn't list it.
_FAST = {"claude-opus-4-6": 6.0, "claude-opus-4-7": 6.0, "claude-opus-4-8": 2.0}
_HOUR_CACHE = 2  # Times the input price, where the owner's price doesn't say.


class _Listing(NamedTuple):
    model: str
    rates: dict[str, Any]  # Each a number, or a base with tiers.


def priced(usage: Usage, overrides: Mapping[str, Price], on: date, *, itemised: bool = False) -> Usage:
    """The usage with its cost, if that was unknown and all that it used has a price on that day.

    `itemised` usage is one call, or calls of one tier. A total says nothing of each call's size, and gets the first.
    """
    if usage.cost is not None or not tokens_in(usage):
        return usage
    size = (tokens_in(usage) - usage.output) / (usage.calls or 1) if itemised else 0
    price = _chosen(usage, overrides) or _listed(usage, on, size)
    if price is None or (usage.cache_write_1h and price.cache_write_1h is None):
        return usage
    for_an_hour = min(usage.cache_write_1h or 0, usage.cache_write)
    millionths = (
        usage.input * price.input
        + usage.output * price.output
        + usage.cache_read * (price.input if price.cache_read is None else price.cache_read)
        + (usage.cache_write - for_an_hour) * (price.input if price.cache_write is None else price.cache_write)
        + for_an_hour * (price.cache_write_1h or 0)
    )
    return replace(usage, cost=millionths / 1e6, cost_estimated=True)


def priced_call(view: View, usage: Usage, at: float) -> Usage:
    return priced(usage, view.vault.settings.prices, day_of(at, view.zone), itemised=True)


def tokens_in(usage: Usage) -> int:
    return usage.input + usage.output + usage.cache_read + usage.cache_write


@cache
def tier_starts() -> list[int]:
    """Every context size above which some model costs more."""
    models = (model for provider in get_snapshot().providers for model in provider.models)
    dated = (each for model in models for each in (model.prices if isinstance(model.prices, list) else [model]))
    rates = (rate for each in dated for rate in _rates_of(each.prices).values())
    return sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})


def _chosen(usage: Usage, overrides: Mapping[str, Price]) -> Price | None:
    model = f"{usage.model}-{usage.speed}" if usage.speed else usage.model
    price = next(filter(None, map(overrides.get, (f"{usage.provider}/{model}", model, model.rpartition("/")[2]))), None)
    return replace(price, cache_write_1h=price.input * _HOUR_CACHE) if price and price.cache_write_1h is None else price


def _listed(usage: Usage, on: date, size: float) -> Price | None:
    if (listing := _listing(usage.model, usage.provider, on)) is None:
        return None
    # The table matches a name by its start, so it takes a model's fast variant for the model.
    speed = usage.speed or ("fast" if usage.model.endswith("-fast") and "fast" not in listing.model else None)
    factor = 1 if speed is None else _FAST.get(listing.model.replace(".", "-")) if speed == "fast" else None
    if factor is None:
        return None
    rates = {kind: factor * _rate_at(rate, size) for kind, rate in listing.rates.items()}
    return Price(**({"input": 0.0, "output": 0.0} | rates))


def _rate_at(rate: Any, size: float) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if size > tier.start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


@lru_cache(maxsize=8192)
def _listing(model: str, provider: str, on: date) -> _Listing | None:
    noon = datetime.combine(on, time(12), UTC)
    for name, seller in ((model, provider or None), (model.rpartition("/")[2], None)):
        try:
            found = calc_price(Probe(), name, provider_id=seller, genai_request_timestamp=noon)
        except LookupError:
            continue
        if (rates := _rates_of(found.model_price)) or model.endswith(":free"):
            return _Listing(found.model.id.rpartition("/")[2], rates)
    return None


def _rates_of(listed: Any) -> dict[str, Any]:
    rates = {kind: getattr(listed, f"{kind}_mtok", None) for kind in Price.__struct_fields__}
    return {kind: rate for kind, rate in rates.items() if rate is not None}
