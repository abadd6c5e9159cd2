"""A token engine on a vLLM, SGLang or llama.cpp server. The server's own tokenizer and template are used."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

from thinkledger.engines import templates
from thinkledger.engines.interface import (
    EngineError,
    EngineInfo,
    EngineSpec,
    Finish,
    LostTry,
    Message,
    TokenCompletion,
    TokenRequest,
    Usage,
)
from thinkledger.engines.model_turns import SAMPLE_EXCHANGE, SAMPLE_QUESTION, TAG, turn_ends
from thinkledger.engines.remote.client import Refusal
from thinkledger.engines.remote.dialects import Stretch, recognise
from thinkledger.engines.remote.request_fields import identity_options, option_fields
from thinkledger.engines.remote.shared_cache import SharedCache
from thinkledger.engines.remote.token_texts import SEPARATOR, TokenTexts
from thinkledger.engines.remote.workers import RemoteEngine
from thinkledger.engines.token_requests import require_room
from thinkledger.schema.worker_threads import WorkerThreads

DEFAULT_CONCURRENCY = 64
_REMEMBERED_CALLS = 1024
_TEMPLATE_TOKEN = re.compile(r"[<\[].{2,}[>\[\]]")


class ServerEngine(RemoteEngine[TokenRequest, TokenCompletion]):
    def __init__(self, spec: EngineSpec, lost_try: LostTry | None = None) -> None:
        super().__init__(spec, lost_try)
        self._options = option_fields(spec)
        self._dialect = recognise(self.client, spec.model)
        served = self._dialect.served
        self.chat_template = served.chat_template
        self.info = EngineInfo(
            "server",
            identity={"server": served.server, "weights": served.weights, "revision": spec.revision}
            | identity_options(self._options),
            environment={
                "version": f"{served.server} {served.version or '(version unknown)'}",
                "hardware": f"server at {self.client.url.netloc.decode()}",
            },
            capacity=spec.batch_size or served.slots or DEFAULT_CONCURRENCY,
            context_length=served.context_length,
        )
        self._template_variables = {
            "date_string": templates.TEMPLATE_DATE.strftime("%d %b %Y"),
            **self._options.pop(templates.TEMPLATE_OPTION, {}),
        }
        self._encode = lru_cache(_REMEMBERED_CALLS)(self._dialect.encode)
        self._texts = TokenTexts(self._dialect.decode)
        self._samples: dict[str, tuple[int, ...]] = {}
        self._room = SharedCache(served.context_length)
        self._prints_date = False
        self._study_template(served.end_text)

    def parameters_billion(self) -> float | None:
        return self._dialect.served.parameters_billion

    def render(self, messages: Sequence[Message]) -> tuple[int, ...]:
        """Safe to call from several threads."""
        turns = messages if self._has_system_role else templates.without_system_role(messages)
        prompt = self._samples.get(repr(turns)) or self._render(turns)
        if not self._prints_date:
            return prompt
        return self._dialect.encode(templates.with_fixed_today(self.decode(prompt), messages))

    def encode(self, text: str) -> tuple[int, ...]:
        return self._encode(text) if text else ()

    def decode(self, token_ids: Sequence[int]) -> str:
        return self._texts.decode(token_ids)

    def check(self, request: TokenRequest) -> None:
        require_room(request, self.info.context_length)

    def exchange(self, request: TokenRequest) -> tuple[TokenCompletion, Usage]:
        """Generate the completion, in several calls if need be.

        llama.cpp also stops where other tokens spell a stop token's text, and is then asked to go on.
        """
        stretches: list[Stretch] = []
        generated: tuple[int, ...] = ()
        stop_texts = [self.decode([token]) for token in sorted(request.stop_ids)]
        stop_texts += [request.stop_text] if request.stop_text else []
        while True:
            rest = request._replace(
                prompt_ids=request.prompt_ids + generated,
                max_tokens=request.max_tokens - len(generated),
            )
            try:
                count_lost_try = partial(self.lost_try, request)
                generate = partial(self._dialect.generate, rest, stop_texts, self._options, count_lost_try)
                stretch = self._room.run(rest, generate)
            except Refusal as refusal:
                if not refusal.is_about_the_prompt(request.max_tokens):
                    raise
                return TokenCompletion((), "stop", refusal=refusal.said), _usage(stretches)
            if not stretch.token_ids:
                raise EngineError(f"{self.client.address} generated no token. Its log should say why.")
            stretches.append(stretch)
            generated += stretch.token_ids
            # Fetch the tokens' texts here. On the sweep's own thread, all other requests would wait for it.
            self._texts.learn(stretch.token_ids)
            last = generated[-1]
            if stretch.ended_turn and last not in self._never_ends and _is_special(self.decode([last])):
                self.end_ids |= {last}
            if found := self._finished(request, generated, stretch):
                return _completion(stretches, *found), _usage(stretches)

    def _finished(
        self, request: TokenRequest, generated: tuple[int, ...], last: Stretch
    ) -> tuple[int, Finish] | None:
        """How many of the tokens to keep and why the reply ended, or None if it must go on.

        The tokens themselves are checked, since a server may ignore a stop or a cap.
        """
        end_ids = frozenset() if request.ignore_end else self.end_ids
        for length, token in enumerate(generated[: request.max_tokens], 1):
            if token in end_ids or token in request.stop_ids:
                return length, "end" if token in end_ids else "stop"
        finish: Finish = "length"
        if not last.hit_cap and len(generated) <= request.max_tokens:
            if request.stop_text:
                finish = "stop"
            elif last.ended_turn:
                finish = "end"
            elif len(generated) < request.max_tokens:
                return None
        return min(len(generated), request.max_tokens), finish

    def _render(self, messages: Sequence[Message]) -> tuple[int, ...]:
        try:
            return self._dialect.render([dict(turn) for turn in messages], self._template_variables)
        except Refusal as refusal:
            if refusal.is_about_the_prompt():
                raise templates.PromptRefused(refusal.said) from None
            raise templates.TemplateRefusal(str(refusal)) from None

    def _study_template(self, end_text: str) -> None:
        """Learn the template's system role, end tokens and date from the server, in few round trips."""
        samples = (SAMPLE_QUESTION, SAMPLE_EXCHANGE, templates.SYSTEM_SAMPLE, templates.TEMPLATE_SAMPLE)
        with WorkerThreads(len(samples) + 2) as threads:
            renderings = {repr(sample): threads.submit(self._render, sample) for sample in samples}
            separator, listed = threads.map(self.encode, (SEPARATOR, end_text))
        for key, rendering in renderings.items():
            with suppress(templates.TemplateRefusal):
                self._samples[key] = rendering.result()
        self._texts.begin(separator, list(self._samples.values()))

        def shown(sample: Sequence[Message]) -> str:
            return self.decode(self._samples.get(repr(sample), ()))

        self._has_system_role = templates.has_system_role(shown)
        # No server lists all the tokens that end a turn. Any other is added when a reply ends with it.
        self.end_ids, self._never_ends = turn_ends(
            shown(SAMPLE_EXCHANGE),
            set(listed if len(listed) == 1 else ()),
            self.encode,
            lambda token: bool(_TEMPLATE_TOKEN.fullmatch(self.decode([token]))),
        )
        # The date is replaced in the prompt's text,
        # which is safe only if that text encodes to the same tokens again.
        question = shown(SAMPLE_QUESTION)
        self._prints_date = (
            templates.with_fixed_today(question, SAMPLE_QUESTION) != question
            and self.encode(question) == self._samples[repr(SAMPLE_QUESTION)]
        )


def _completion(stretches: Sequence[Stretch], length: int, finish: Finish) -> TokenCompletion:
    token_ids = tuple(token for stretch in stretches for token in stretch.token_ids)
    return TokenCompletion(
        token_ids[:length],
        finish,
        logprobs=tuple(logprob for stretch in stretches for logprob in stretch.logprobs)[:length],
        cached_tokens=stretches[0].cached_tokens,
        model_version=stretches[-1].model_version,
        seconds=sum(stretch.seconds for stretch in stretches) if length == len(token_ids) else None,
    )


def _usage(stretches: Sequence[Stretch]) -> Usage:
    return Usage(sum(len(one.token_ids) for one in stretches), sum(one.prefill_tokens for one in stretches))


def _is_special(token_text: str) -> bool:
    """Whether a token looks like a special one, and so may be learnt as the end of a turn.

    A reply may stop on a token of ordinary text. Taken for an end, that would cut all later replies short.
    """
    text = token_text.strip()
    return not token_text or not text.isprintable() or bool(TAG.fullmatch(text))
