"""A model's tokenizer, template and configuration, from the Hugging Face hub or a folder."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors, hf_hub_download, scan_cache_dir
from jinja2 import TemplateError

from thinkledger.engines import templates
from thinkledger.engines.hardware import has_bfloat16
from thinkledger.engines.interface import EngineError, EngineSpec, Message
from thinkledger.engines.model_turns import SAMPLE_EXCHANGE, turn_ends
from thinkledger.schema.errors import ThinkledgerError

_MODEL_FILES = {".safetensors", ".bin", ".model"}
_SAMPLED_BLOCKS, _BLOCK_BYTES = 1024, 1024
_OVERFLOW_FLOAT16 = ("gemma", "glm4")

_log = logging.getLogger(__name__)


class Pretrained:
    """The half of a token engine that needs no weights."""

    def __init__(self, spec: EngineSpec) -> None:
        folder = Path(spec.model).expanduser()
        is_local = folder.is_dir()
        if is_local and spec.revision:
            raise EngineError(f"{folder} is a folder, which has no revisions. Leave --revision out.")
        self.source = str(folder) if is_local else spec.model
        self.revision = _fingerprint(folder) if is_local else _hub_commit(spec)
        # The commit is pinned, so that the weights are those of the revision that is recorded.
        self.loading: dict[str, Any] = {
            "revision": None if is_local else self.revision,
            "trust_remote_code": spec.trust_remote_code,
        }
        with explained(f"{spec.model} cannot be opened"):
            self.config = transformers.AutoConfig.from_pretrained(self.source, **self.loading)
            # Mistral's own tokenizer, the default where vLLM is installed, shows no template.
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.source, mistral_format=False, **self.loading
            )
            self.chat_template: str | None = (
                self._tokenizer.get_chat_template() if self._tokenizer.chat_template else None
            )
        if not self.encode("Hello"):
            raise EngineError(f"{spec.model} has no tokenizer files. Save the tokenizer beside the weights.")
        if self.chat_template is None:
            _log.warning("%s has no chat template, so it is prompted with plain paragraphs.", spec.model)
        self._template_variables = spec.options.get(templates.TEMPLATE_OPTION, {})
        self._has_system_role = templates.has_system_role(self._render_text)
        self.end_ids = self._find_end_ids()

    @property
    def text_config(self) -> Any:
        return self.config.get_text_config()

    @property
    def quantisation(self) -> dict[str, Any]:
        return dict(getattr(self.config, "quantization_config", None) or {})

    def context_length(self) -> int | None:
        length = getattr(self.text_config, "max_position_embeddings", None)
        rope = getattr(self.text_config, "rope_parameters", None) or {}
        if length and rope.get("rope_type") == "yarn" and rope.get("factor"):
            return max(
                int(length), int(rope["factor"] * rope.get("original_max_position_embeddings", length))
            )
        return int(length) if length and length > 0 else None

    def dtype_on(self, device: str) -> str:
        """The default dtype on this device: float32 on a CPU, and otherwise the saved one if the device has
        it.

        Most CPUs have no fast 16-bit arithmetic, and in 16 bits the tokens depend on the batch.
        """
        # gpt-oss names no dtype, and its 4-bit weights work only with bfloat16.
        if self.quantisation.get("quant_method") == "mxfp4":
            return "bfloat16"
        saved = None if device == "cpu" else self.config.dtype or self.text_config.dtype
        dtype = str(saved or "float32").removeprefix("torch.")
        if dtype == "bfloat16" and not has_bfloat16(device):
            return "float32" if self.config.model_type.startswith(_OVERFLOW_FLOAT16) else "float16"
        return dtype

    def parameters_billion(self) -> float | None:
        """The size in billions of parameters, or None if it cannot be counted.

        It comes from the configuration, since loaded weights may be quantised, packed or on other devices.
        """
        with suppress(Exception), torch.device("meta"):  # Not every model of vLLM's is one of transformers'.
            outline = transformers.AutoModelForCausalLM.from_config(
                self.config, trust_remote_code=self.loading["trust_remote_code"]
            )
            return float(outline.num_parameters() / 1e9)
        return None

    def render(self, messages: Sequence[Message]) -> tuple[int, ...]:
        text = self._render_text(
            messages if self._has_system_role else templates.without_system_role(messages)
        )
        # A template writes its own start token.
        return tuple(self._tokenizer.encode(text, add_special_tokens=self.chat_template is None))

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, token_ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(token_ids), clean_up_tokenization_spaces=False))

    def _render_text(self, messages: Sequence[Message]) -> str:
        if self.chat_template is None:
            return "".join(f"{message['content']}\n\n" for message in messages)
        try:
            text: str = self._tokenizer.apply_chat_template(
                [dict(message) for message in messages],
                chat_template=templates.with_fixed_date(self.chat_template),
                tokenize=False,
                add_generation_prompt=not templates.ends_with_own_turn(messages),
                **self._template_variables,
            )
        except (TemplateError, TypeError) as error:
            raise templates.TemplateRefusal(f"{self.source}: its chat template fails: {error}") from error
        return text

    def _find_end_ids(self) -> frozenset[int]:
        holders = [self._tokenizer, self.config, self.text_config]
        with suppress(OSError):  # The file is optional.
            holders.append(
                transformers.GenerationConfig.from_pretrained(self.source, revision=self.loading["revision"])
            )
        found: set[int] = set()
        for holder in holders:
            listed = getattr(holder, "eos_token_id", None)
            found.update([listed] if isinstance(listed, int) else listed or ())
        exchange, special = "", self._tokenizer.added_tokens_decoder
        with suppress(templates.TemplateRefusal):
            exchange = self._render_text(SAMPLE_EXCHANGE)
        return turn_ends(exchange, found, self.encode, special.__contains__)[0]


@contextmanager
def explained(what_failed: str) -> Iterator[None]:
    """Turn any exception of a model library into an `EngineError` that gives its reason without a
    traceback.
    """
    try:
        yield
    except ThinkledgerError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:600] or type(error).__name__
        if "trust_remote_code" in reason:
            reason = "it needs code from its own repository. If you trust that, pass --trust-remote-code."
        elif "out of memory" in reason or "allocate memory" in reason:
            reason = f"memory ran out. Lower --batch-size, or pass a smaller --dtype. ({reason})"
        raise EngineError(f"{what_failed}: {reason}") from error


def _hub_commit(spec: EngineSpec) -> str:
    try:
        return Path(hf_hub_download(spec.model, "config.json", revision=spec.revision)).parent.name
    except errors.GatedRepoError as error:
        raise EngineError(
            f"{spec.model} is gated. Accept its terms on its page at Hugging Face, then run `hf auth login`."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise EngineError(f"{spec.model} has no revision {spec.revision!r}. Check --revision.") from error
    except (errors.HFValidationError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        at_revision = f" at --revision {spec.revision}" if spec.revision else ""
        raise EngineError(
            f"No model named {spec.model!r} was found{at_revision}: it is no folder, and the Hugging Face hub"
            f" gave no config.json.{_nearest_downloaded(spec.model)} Check the spelling (owner/name) and the"
            " network; a private model needs `hf auth login`, and a GGUF file a llama.cpp server."
        ) from error


def _nearest_downloaded(name: str) -> str:
    with suppress(errors.CacheNotFound):
        known = [repo.repo_id for repo in scan_cache_dir().repos if repo.repo_type == "model"]
        for nearest in set(get_close_matches(name, known, n=1)) - {name}:
            return f" Did you mean {nearest!r}?"
    return ""


def _fingerprint(folder: Path) -> str:
    """A hash that serves as the revision of a local model.

    It reads small blocks from all over the weights, which tells checkpoints apart and is quick.
    """
    config = folder / "config.json"
    if not config.is_file():
        raise EngineError(f"{folder} holds no config.json. Pass the folder that `save_pretrained` wrote.")
    digest = hashlib.sha256(config.read_bytes())
    for file in sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES):
        size = file.stat().st_size
        with file.open("rb", buffering=0) as stream:
            for offset in range(0, size, max(_BLOCK_BYTES, size // _SAMPLED_BLOCKS)):
                stream.seek(offset)
                digest.update(stream.read(_BLOCK_BYTES))
    return f"local-{digest.hexdigest()[:16]}"
