"""Timing a model on this device, so that a token curve can become a seconds curve."""

import random
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice, product
from statistics import fmean
from time import perf_counter
from typing import Any

from thinkledger.engines.interface import (
    ChatCompletion,
    ChatRequest,
    Engine,
    EngineError,
    EngineSpec,
    TokenEngine,
    TokenRequest,
)
from thinkledger.engines.opening import open_engine
from thinkledger.engines.token_requests import require_room
from thinkledger.fitting.latency_plane import LatencyPlane, Timing, fit_latency
from thinkledger.ledger.catalog_store import add_observations
from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.schema.catalog_records import NOISY_SHARE, LatencyProfile
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent

PROMPT_TOKENS = (64, 192, 384)
OUTPUT_TOKENS = (32, 128, 512)
_FILLER = (
    "A baker sells bread at the market and wants to know how much she has made by the end of the week . "
)
_ENDLESS_TASK = "Write out every whole number from one to five thousand in words. Leave none out."
_WARM_UP_TOKENS = 8


@dataclass(frozen=True)
class LatencyResult:
    profile: LatencyProfile
    rows: tuple[Timing, ...]
    warnings: tuple[Notice, ...]


def profile_latency(
    ledger: Ledger,
    spec: EngineSpec,
    *,
    prompt_tokens: Sequence[int] = PROMPT_TOKENS,
    output_tokens: Sequence[int] = OUTPUT_TOKENS,
    concurrency: int = 1,
    repeats: int = 1,
    hardware: str | None = None,
    progress: Progress = silent,
) -> LatencyResult:
    """Time `concurrency` simultaneous requests at every pair of lengths, and store a linear fit of them."""
    if min(len(set(prompt_tokens)), len(set(output_tokens))) < 2:
        raise ThinkledgerError(
            "A slope needs two lengths. Give at least two each of --prompt-tokens and --output-tokens."
        )
    lengths = list(product(prompt_tokens, output_tokens)) * repeats
    # In a rising order, a device that heats up would pass for a steeper slope.
    random.Random(0).shuffle(lengths)
    with closing(open_engine(replace(spec, batch_size=spec.batch_size or concurrency))) as engine:
        timings = _measure(engine, lengths, concurrency, progress)
    plane = fit_latency(timings)
    profile = LatencyProfile(
        model=spec.model,
        engine=engine.info.kind,
        hardware=hardware or engine.info.environment["hardware"],
        concurrency=concurrency,
        **asdict(plane),
        n_measurements=len(timings),
        max_prompt_tokens=round(max(timing.prompt_tokens for timing in timings)),
        max_output_tokens=round(max(timing.output_tokens for timing in timings)),
        measured_at=timestamp(),
    )
    add_observations(ledger, LatencyProfile, [profile])
    rows = tuple(sorted(timings, key=lambda timing: (timing.prompt_tokens, timing.output_tokens)))
    return LatencyResult(profile, rows, tuple(_warnings(plane, timings, max(output_tokens))))


def _measure(
    engine: Engine[Any, Any], lengths: list[tuple[int, int]], concurrency: int, progress: Progress
) -> list[Timing]:
    longest_prompt, longest_output = map(max, zip(*lengths, strict=True))
    require_room(TokenRequest((0,) * longest_prompt, longest_output), engine.info.context_length)
    progress("Loading the model", 0, None)
    engine.load()
    _time_together(engine, longest_prompt, min(_WARM_UP_TOKENS, longest_output), concurrency)
    timings, done, total = [], 0, sum(n_output for _, n_output in lengths)
    for n_prompt, n_output in lengths:
        progress("Timing", done, total)
        timings.append(_time_together(engine, n_prompt, n_output, concurrency))
        done += n_output
    return timings


def _time_together(engine: Engine[Any, Any], n_prompt: int, n_output: int, concurrency: int) -> Timing:
    requests = [_request(engine, n_prompt, n_output) for _ in range(concurrency)]
    started = perf_counter()
    for ticket, request in enumerate(requests):
        engine.submit(ticket, request)
    measured: list[tuple[int, int, float]] = []
    while len(measured) < concurrency:
        for _, completion in engine.collect():
            measured.append((*_lengths(completion, n_prompt), perf_counter() - started))
    return Timing(*map(fmean, zip(*measured, strict=True)))


def _request(engine: Engine[Any, Any], n_prompt: int, n_output: int) -> TokenRequest | ChatRequest:
    """A request of these lengths in tokens. Each is unique, so that none is timed from a cache."""
    unique = uuid.uuid4().hex
    if isinstance(engine, TokenEngine):
        prompt = tuple(islice(cycle(engine.encode(f"{unique[:8]} {_FILLER}")), n_prompt))
        return TokenRequest(prompt, n_output, cache_scope=unique, ignore_end=True)
    words = " ".join(islice(cycle(_FILLER.split()), n_prompt))
    return ChatRequest(
        ({"role": "user", "content": f"{unique[:8]} {words}\n\n{_ENDLESS_TASK}"},), "cap", n_output
    )


def _lengths(completion: Any, n_prompt: int) -> tuple[int, int]:
    if not isinstance(completion, ChatCompletion):
        return n_prompt, len(completion.token_ids)
    if completion.prompt_tokens is None or completion.output_tokens is None:
        raise EngineError("The service reports no token counts, so its time cannot be related to them.")
    return completion.prompt_tokens, completion.output_tokens


def _warnings(plane: LatencyPlane, timings: list[Timing], longest_asked: int) -> Iterator[Notice]:
    share = plane.residual_seconds / fmean(timing.seconds for timing in timings)
    if share > NOISY_SHARE or not plane.seconds_per_output_token:
        yield Notice(
            "noisy-latency",
            f"The timings stray from the mapping by {share:.0%} of their mean. Measure again while the"
            " device is otherwise idle, or raise --repeats.",
        )
    longest = max(timing.output_tokens for timing in timings)
    if longest < 0.9 * longest_asked:
        yield Notice(
            "noisy-latency",
            f"Replies reached only {longest:,.0f} of the {longest_asked:,} tokens asked for. Past that"
            " length the mapping extrapolates.",
        )
