"""Tiers, caches and model ids are priced as the services bill them. The library's own sums are the peer."""

import pytest
from genai_prices import Usage, calc_price

from tests.builders import store_run
from thinkledger.evidence.cost_words import cost_assumption
from thinkledger.evidence.rate_book import RateBook

SWEPT = {
    "origin": "sweep",
    "settings": {"control": "effort"},
    "environment": {"opened": {"base_url": "https://api.openai.com/v1"}},
}


def store(ledger, model, tiers, **usage):
    rows = [
        (at, 0, "low", "1", 100, {"prompt_tokens": 1000, "tier": tier, **usage})
        for at, tier in enumerate(tiers)
    ]
    return store_run(ledger, rows, model=model, **SWEPT)


def listed(model, tier="default", **usage):
    usage = Usage(input_tokens=1000, output_tokens=100, **usage)
    return float(calc_price(usage, model, price_context={"service_tier": tier}).total_price)


def measured(cli):
    return cli.json("cost", "--measured")["rows"][0]["usd_per_query"]


@pytest.mark.parametrize("tier", ["default", "flex", "priority"])
def test_a_reply_is_billed_on_its_tier_without_a_stored_price(cli, ledger, tier):
    store(ledger, "gpt-5.5", [tier] * 2)
    assert measured(cli) == pytest.approx(listed("gpt-5.5", tier))


def test_each_reply_has_its_own_tier(cli, ledger):
    store(ledger, "gpt-5.5", ["priority", "default"])
    assert measured(cli) == pytest.approx((listed("gpt-5.5", "priority") + listed("gpt-5.5")) / 2)


@pytest.mark.parametrize(("served_on", "deployed_on"), [("flex", "default"), ("priority", "priority")])
def test_a_decision_is_priced_on_the_tier_that_would_be_deployed(ledger, served_on, deployed_on):
    run = store(ledger, "gpt-5.5", [served_on] * 2)
    rates = RateBook(ledger).of(run.model, run.id)
    assert rates.attempt_usd(rates.attempts.at("low")) == pytest.approx(listed("gpt-5.5", deployed_on))
    assert f"{served_on} tier" in cost_assumption(rates, "usd")


def test_cache_writes_cost_what_the_maker_lists(cli, ledger):
    store(ledger, "gpt-5.6", ["default"], cached_tokens=300, cache_write_tokens=600)
    assert measured(cli) == pytest.approx(listed("gpt-5.6", cache_read_tokens=300, cache_write_tokens=600))


@pytest.mark.parametrize(
    ("model", "flags", "usd_per_million"),
    [("claude-opus-4-6", [], 1.25), ("mine", [], 1), ("mine", ["--cache-write-price", 2], 2)],
)
def test_cache_writes_under_a_price_of_ones_own(cli, ledger, model, flags, usd_per_million):
    store(ledger, model, [None], cache_write_tokens=1000)
    cli("prices", "--model", model, "--input-price", 1, "--output-price", 0, *flags)
    assert measured(cli) == pytest.approx(usd_per_million / 1000)


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("sonar", "perplexity"),
        ("sonar-pro", "perplexity"),
        ("gpt-4-0613", "openai"),
        ("gpt-4o-2024-05-13", "openai"),
        ("gpt-5.6", "openai"),
        ("claude-sonnet-4-5-20250929", "anthropic"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws"),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", "aws"),
        ("amazon.nova-pro-v1:0", "aws"),
    ],
)
@pytest.mark.parametrize("names_provider", [False, True])
def test_a_model_gets_its_own_price(cli, ledger, model, provider, names_provider):
    cli("prices", "--refresh", "--model", model, *(["--provider", provider] if names_provider else []))
    expected = calc_price(Usage(input_tokens=1000, output_tokens=100), model, provider_id=provider)
    assert RateBook(ledger).of(model).request_usd(1000, 100) == pytest.approx(float(expected.total_price))
