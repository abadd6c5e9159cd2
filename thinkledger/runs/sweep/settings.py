"""What a user can ask of a sweep. Each field is a flag, a Python argument and a key of a plan."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from thinkledger.engines.engine_table import CHAT_ENGINES, ENGINES, EngineKind
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.runs.app.app_settings import AppSettings
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.method_table import DEFAULT_METHOD, METHODS, MethodSettings
from thinkledger.schema.settings import REQUIRED, Settings, listed, setting
from thinkledger.schema.vocabulary import (
    LABEL_ORDER,
    NATURAL,
    Budget,
    GradingMode,
    budget_order,
    counted_budget,
)
from thinkledger.schema.wording import counted

if TYPE_CHECKING:
    from thinkledger.engines.interface import ChatControl, EngineSpec, Sampling

LARGEST_COUNT = 10_000_000
MOST_BUDGETS = 1_000
MOST_COUNTED = 256
MOST_SAMPLES = 100_000
SAMPLING_TEMPERATURE = 0.7
EFFORT_LABELS = tuple(label for label in LABEL_ORDER if label != NATURAL)


@dataclass(frozen=True, kw_only=True)
class EngineSettings(Settings):
    title = "Where the model runs"

    kind: str | None = setting(
        None,
        f"{', '.join(ENGINES)}.  [default: by --base-url, the budgets and the model's name]",
        metavar="NAME",
        flag="engine",
        choices=ENGINES,
    )
    base_url: str | None = setting(None, "The server's address, with or without /v1.", metavar="URL")
    api_key_env: str | None = setting(
        None,
        "The environment variable that holds the key.  [default: the provider's usual one]",
        metavar="VARIABLE",
    )
    tier: str | None = setting(
        None, "The service tier to measure on, such as flex, which costs less.", metavar="NAME"
    )
    revision: str | None = setting(None, "A branch, tag or commit of the model.", metavar="NAME")
    dtype: str = setting(
        "auto",
        "float32, bfloat16 or float16.  [default: float32 on a CPU, else the model's own]",
        metavar="TYPE",
    )
    batch_size: int | None = setting(
        None,
        "Sequences decoded together, or requests in flight.  [default: the engine's own]",
        metavar="N",
        ge=1,
        le=4096,
    )
    retries: int = setting(
        5, "Further tries of a request that a busy or unreachable server failed.", metavar="N", ge=0, le=100
    )
    trust_remote_code: bool = setting(False, "Run code from the model's repository.", in_plan=False)
    engine_options: dict[str, Any] = setting(
        {},
        "An argument of vLLM's engine, or a field of a server's requests; JSON or text. Repeatable.",
        metavar="NAME=VALUE",
        flag="engine_option",
    )
    unnamed_keys: Literal["any", "none"] = "any"
    """Whether a key may be sent that `api_key_env` does not name. This field has no flag."""

    def spec(self, model: str, needs_chat: bool = False) -> "EngineSpec":
        """How to open `model`. Without --engine, one that `needs_chat` is taken to be a chat service's."""
        from thinkledger.engines.interface import EngineSpec
        from thinkledger.engines.remote.providers import maker_spec

        kind, base_url = self.kind, self.base_url
        if base_url and not kind and needs_chat:
            kind = "chat"
        elif not base_url and (maker := maker_spec(model)) and kind in (None, maker[0]):
            kind, base_url = maker
        return EngineSpec(
            model,
            kind,
            revision=self.revision,
            dtype=self.dtype,
            batch_size=self.batch_size,
            base_url=base_url,
            api_key_env=self.api_key_env,
            unnamed_keys=self.unnamed_keys,
            retries=self.retries,
            trust_remote_code=self.trust_remote_code,
            options=self.engine_options | ({"service_tier": self.tier} if self.tier else {}),
        )


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(Settings):
    title = EngineSettings.title

    ray: str | None = setting(
        None, "Run on the replicas of a Ray cluster: HOST:PORT, or auto.", metavar="ADDRESS"
    )
    replicas: int | None = setting(
        None,
        "With --ray.  [default: as the GPUs allow, else one a node]",
        metavar="N",
        ge=1,
        le=LARGEST_COUNT,
    )

    def __post_init__(self) -> None:
        if self.replicas and not self.ray:
            raise ThinkledgerError("--replicas counts the models on a Ray cluster. Pass --ray ADDRESS too.")


@dataclass(frozen=True, kw_only=True)
class PromptSettings(Settings):
    title = "What the model is told"

    style: tuple[str, ...] = setting(
        (),
        "sbs, c2f, aav, none, or names from --style-file.  [default: sbs; none for messages or a --scorer]",
        metavar="A,B",
    )
    style_file: Path | None = setting(
        None, 'Your own wording: plain text, or TOML lines of name = "wording".', metavar="FILE"
    )
    system: str | None = setting(None, "Your own system prompt.", metavar="TEXT")
    cue: str | None = setting(
        None, "early-stop, force: what asks for the answer.  [default: by scorer]", metavar="TEXT"
    )
    think_start: str | None = setting(
        None, "What opens the thinking.  [default: from the chat template]", metavar="TEXT"
    )
    think_end: str | None = setting(None, "What closes it; '' for the end of the turn.", metavar="TEXT")


def _read_budgets(value: object) -> tuple[Budget, ...]:
    texts = listed(value)
    if not 0 < len(texts) <= MOST_BUDGETS:
        raise ThinkledgerError(f"--budgets: give at least one, and at most {MOST_BUDGETS}.")
    return tuple(sorted({_read_budget(text) for text in texts}, key=budget_order))


def _read_budget(text: str) -> Budget:
    if text == "0":
        return "none"
    if text.casefold() in EFFORT_LABELS:
        return text.casefold()
    # A leading zero is what is left of a number such as 1,024.
    if re.fullmatch(r"[1-9][0-9]{0,18}", text) and int(text) <= LARGEST_COUNT:
        return int(text)
    raise ThinkledgerError(
        f"--budgets: {text!r:.40} is no budget. Give whole numbers of tokens up to {LARGEST_COUNT},"
        f" as in 256,1024, or a chat service's effort labels ({', '.join(EFFORT_LABELS)})."
    )


@dataclass(frozen=True, kw_only=True)
class Sweep(Settings):
    """One model on one data set. Each method and style of it is a run. Make one with `Sweep.of`."""

    title = "What to measure"

    model: str = setting(
        REQUIRED,
        "A hosted model, the name that a server uses, a Hugging Face id or a folder. Repeatable.",
        metavar="NAME",
        min_length=1,
    )
    dataset: str | tuple[Any, ...] = setting(
        REQUIRED,
        "A file of problems, a log, or arithmetic, gsm8k, math500, aime2024, aime2025, mmlu-stem, acpbench.",
        metavar="NAME|FILE",
        min_length=1,
    )
    budgets: tuple[Budget, ...] = setting(
        REQUIRED,
        "Tokens, a chat service's efforts such as none,low,high, or numbers of revisions or candidates.",
        metavar="B,B,…",
        read=_read_budgets,
    )
    method: tuple[str, ...] = setting(
        (DEFAULT_METHOD,), f"{', '.join(METHODS)}.", metavar="A,B", choices=METHODS, min_length=1
    )
    limit: int | None = setting(None, "Only N problems.", metavar="N", ge=1, le=LARGEST_COUNT)
    level: str | None = setting(
        None, "Only these difficulty levels; for arithmetic, 1 to 4 steps.", metavar="A,B"
    )
    map: dict[str, str] = setting({}, "Where the file has a column. Repeatable.", metavar="COLUMN=HEADER")
    turns: Literal["last", "all"] = setting(
        "last", "In recorded conversations, which of the assistant's turns become problems."
    )
    samples: int = setting(1, "Samples of each problem.", metavar="K", ge=1, le=MOST_SAMPLES)
    temperature: float | None = setting(
        None, "[default: 0, or 0.7 with --samples, --top-p or search]", metavar="T", ge=0, le=100
    )
    top_p: float | None = setting(
        None, "Sample among the likeliest tokens that add up to P.", metavar="P", gt=0, le=1
    )
    seed: int = setting(0, "Seed of every random draw.", metavar="N", ge=0)
    control: Literal["cap", "thinking-budget", "effort"] | None = setting(
        None, "chat: what the budget sets.  [default: cap for numbers, effort for labels]"
    )
    output_cap: int | None = setting(
        None,
        "The cap on a reply, where the budget is not: on a chat service, and for revise and search.",
        metavar="N",
        ge=1,
        le=LARGEST_COUNT,
    )
    grading: GradingMode | None = setting(
        None, "paper also finds answers inside the thinking.  [default: answer]"
    )
    share: bool = setting(True, "--no-share runs every budget separately, as a check.")

    app: AppSettings = field(default_factory=AppSettings)
    method_settings: MethodSettings = field(default_factory=MethodSettings)
    prompt: PromptSettings = field(default_factory=PromptSettings)
    scoring: ScorerSettings = field(default_factory=ScorerSettings)
    engine: EngineSettings = field(default_factory=EngineSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)

    def __post_init__(self) -> None:
        if self.app.is_given:
            self._check_app()
        if any(METHODS[name].counts for name in self.method):
            object.__setattr__(self, "budgets", self._counted_budgets())
            self._check_counted()
        elif self.engine_kind.takes_tokens:
            self._check_token_budgets()
        else:
            self._check_chat()
        if self.cluster.ray and (self.engine.base_url or self.engine_kind.remote):
            raise ThinkledgerError("--ray loads the model on a cluster, and a server has its own. Drop one.")

    def _check_app(self) -> None:
        if self.engine_kind.takes_tokens:
            raise ThinkledgerError(
                "An app's calls go on to a chat service. Pass its --base-url, with no --engine or a chat one."
            )
        if self.prompt != PromptSettings() or self.method != (DEFAULT_METHOD,):
            raise ThinkledgerError(
                "An app writes its own prompts, so --system, --style, --method and the like would do nothing."
                " Leave them out."
            )

    def _counted_budgets(self) -> tuple[Budget, ...]:
        """The budgets as labels, such as `2 revisions`, since a budget that is a number is always tokens."""
        if len(self.method) > 1:
            raise ThinkledgerError(
                f"--method: the budgets of {' and '.join(self.method)} count different things. Sweep each"
                " with a command of its own, or give each its budgets in a plan."
            )
        kind = METHODS[self.method[0]]
        least = 0 if kind.is_chain else 1
        counts = []
        for budget in self.budgets:
            count = 0 if budget == "none" else budget if isinstance(budget, int) else counted_budget(budget)
            if count is None or not least <= count <= MOST_COUNTED:
                raise ThinkledgerError(
                    f"--budgets: those of {self.method[0]} count {kind.counts}s, from {least} to"
                    f" {MOST_COUNTED}, as in 1,2,4. --output-cap limits the tokens of a reply."
                )
            counts.append(count)
        stored = range(max(counts) + 1) if kind.is_chain else counts
        return tuple(counted(count, kind.counts) for count in stored)

    def _check_counted(self) -> None:
        (name,) = self.method
        if self.control:
            raise ThinkledgerError(f"--control: the budgets of {name} set nothing in a request. Drop it.")
        if not METHODS[name].needs_reward:
            return
        if not self.scoring.reward:
            raise ThinkledgerError(
                f"--method {name} ranks steps by your function. Pass --reward FILE.py:FUNCTION."
            )
        if not self.engine_kind.takes_tokens:
            raise ThinkledgerError(
                f"--method {name} continues the model's own turn, which a chat service does not allow. Use"
                " --engine server or a local model. With --samples, --reward ranks a service's replies."
            )
        if self.temperature == 0:
            raise ThinkledgerError("At --temperature 0 the candidates of a search are all alike. Raise it.")

    def _check_token_budgets(self) -> None:
        if self.chat_control != "cap" or self.output_cap:
            raise ThinkledgerError(
                "Effort labels, a budget of 0, --control and --output-cap are for a chat service. Pass its"
                " --base-url, with --engine chat or no --engine. Other engines take --budgets in tokens;"
                " --method force makes them thinking budgets."
            )
        for method in self.method:
            reserve = METHODS[method].reserve
            if reserve and int(self.budgets[0]) <= (kept := self.settings_of(method)[reserve]):
                raise ThinkledgerError(
                    f"--budgets: {method} keeps {kept} tokens for the conclusion, which leaves a budget of"
                    f" {self.budgets[0]} none for reasoning. Use budgets above {kept}, or lower --{reserve}."
                )

    def _check_chat(self) -> None:
        from thinkledger.engines.remote.request_fields import request_fields
        from thinkledger.runs.methods.chat_method import THINKING_OFF, budget_request

        if splicing := [name for name in self.method if METHODS[name].splices]:
            raise ThinkledgerError(
                f"--method: {' and '.join(splicing)} would splice tokens into the model's own turn, which a"
                " chat service does not allow. Use --engine server, or sweep its --control thinking-budget or"
                " effort."
            )
        control, numbers = self.chat_control, [one for one in self.budgets if isinstance(one, int)]
        labels = set(self.budgets) - set(numbers)
        if numbers if control == "effort" else labels - {THINKING_OFF}:
            raise ThinkledgerError(
                "--budgets: give labels such as low,high to sweep the effort, or numbers of tokens to sweep"
                " a cap or a thinking budget, and not both."
            )
        if control == "cap" and labels:
            raise ThinkledgerError("--budgets: a cap of 0 allows no reply. Use --control thinking-budget.")
        if control == "cap" and self.output_cap:
            raise ThinkledgerError(
                "--output-cap: here the budget is itself the cap. Drop it, or set --control."
            )
        if self.output_cap and numbers and self.output_cap <= numbers[-1]:
            raise ThinkledgerError(
                f"--output-cap counts the thinking too, so it must be above the budget {numbers[-1]}."
            )
        # What cannot be worded for this service is refused now, before any other model is paid for.
        for budget in self.budgets:
            if not self.app.is_given:
                request_fields(self.engine_spec, budget_request(control, budget, self.output_cap))

    def settings_of(self, method: str) -> dict[str, int]:
        given = vars(self.method_settings)
        return {
            name: default if given[name] is None else given[name]
            for name, default in METHODS[method].settings.items()
        }

    @property
    def may_score_itself(self) -> bool:
        """Whether this is an app without a scorer. It can return its own scores, so it needs no golds."""
        return self.app.is_given and self.scoring.scorer is None

    @property
    def chat_control(self) -> "ChatControl":
        if self.control:
            return self.control
        if METHODS[self.method[0]].counts:
            return "cap"  # The model is asked as for any plain reply.
        if not any(isinstance(budget, int) for budget in self.budgets):
            return "effort"
        return "thinking-budget" if any(isinstance(budget, str) for budget in self.budgets) else "cap"

    @property
    def engine_spec(self) -> "EngineSpec":
        needs_chat = self.chat_control != "cap" or bool(self.engine.tier) or self.app.is_given
        spec = self.engine.spec(self.model, needs_chat)
        return replace(spec, temperature_was_given=self.temperature is not None and spec.kind in CHAT_ENGINES)

    @property
    def engine_kind(self) -> EngineKind:
        from thinkledger.engines.opening import engine_kind

        return ENGINES[engine_kind(self.engine_spec)]

    @property
    def sampling(self) -> "Sampling | None":
        """The sampling settings, or None for a service's defaults, which thinking models often insist on."""
        from thinkledger.engines.interface import Sampling

        is_assumed = (
            self.chat_control == "cap" and self.engine_kind.assumes_temperature and not self.app.is_given
        )
        if self.temperature is None and self.top_p is None and not is_assumed:
            return None
        temperature = self.temperature
        if temperature is None:
            draws_several = self.samples > 1 or METHODS[self.method[0]].needs_reward
            temperature = SAMPLING_TEMPERATURE if draws_several or self.top_p is not None else 0
        return Sampling(temperature, self.top_p or 1.0, self.seed) if temperature else Sampling()
