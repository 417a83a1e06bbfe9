"""Estimates a cost that the harness didn't know, from the owner's prices or the table in genai-prices."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from functools import lru_cache

from msgspec.structs import replace

from hermarium.model import Usage
from hermarium.settings import Price


def priced(usage: Usage, overrides: Mapping[str, Price], on: date | None = None) -> Usage:
    """The usage with its cost, if that was unknown and the model has a price on that day."""
    if usage.cost is not None or not tokens_in(usage):
        return usage
    names = (f"{usage.provider}/{usage.model}", usage.model, usage.model.rpartition("/")[2])
    price = next(filter(None, map(overrides.get, names)), None)
    price = price or _listed(usage.model, usage.provider, on or date.today())
    if price is None:
        return usage
    millionths = (
        usage.input * price.input
        + usage.output * price.output
        + usage.cache_read * (price.input if price.cache_read is None else price.cache_read)
        + usage.cache_write * (price.input if price.cache_write is None else price.cache_write)
    )
    return replace(usage, cost=millionths / 1e6, cost_estimated=True)


def tokens_in(usage: Usage) -> int:
    return usage.input + usage.output + usage.cache_read + usage.cache_write


@lru_cache(maxsize=8192)
def _listed(model: str, provider: str, on: date) -> Price | None:
    from genai_prices import Usage as Probe  # Slow to import. It stays offline unless asked to update.
    from genai_prices import calc_price

    noon = datetime.combine(on, time(12), UTC)
    for name, seller in ((model, provider or None), (model.rpartition("/")[2], None)):
        try:
            listed = calc_price(Probe(), name, provider_id=seller, genai_request_timestamp=noon).model_price
        except LookupError:
            continue
        # A session's total says nothing of each call's length, so the first tier's rate stands for all.
        rates = (getattr(listed, f"{kind}_mtok") for kind in Price.__struct_fields__)
        known = {
            kind: float(getattr(rate, "base", rate))
            for kind, rate in zip(Price.__struct_fields__, rates, strict=True)
            if rate is not None
        }
        if known or model.endswith(":free"):
            return Price(**({"input": 0.0, "output": 0.0} | known))
    return None
