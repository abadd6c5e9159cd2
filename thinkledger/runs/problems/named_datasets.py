"""The data sets that can be asked for by name, and how to recognise a copy of one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from thinkledger.runs.problems.problem_files import read_problems
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Problem
from thinkledger.schema.spellings import content_hash, name_key


@dataclass(frozen=True)
class Published:
    benchmark: str
    repository: str
    files: tuple[str, ...]
    fingerprint: str | None = None
    subjects: tuple[str, ...] | None = None


# The 18 subjects that MMLU's authors count as STEM.
_STEM = (
    "abstract_algebra",
    "astronomy",
    "college_biology",
    "college_chemistry",
    "college_computer_science",
    "college_mathematics",
    "college_physics",
    "computer_security",
    "conceptual_physics",
    "electrical_engineering",
    "elementary_mathematics",
    "high_school_biology",
    "high_school_chemistry",
    "high_school_computer_science",
    "high_school_mathematics",
    "high_school_physics",
    "high_school_statistics",
    "machine_learning",
)
_ACP_FILES = tuple(
    f"acp_{task}_{form}/test.parquet"
    for task in ("app", "areach", "just", "land", "prog", "reach", "val")
    for form in ("bool", "mcq")
)

PUBLISHED = {
    "gsm8k": Published("GSM8K", "openai/gsm8k", ("main/test-00000-of-00001.parquet",), "56b43fc97cdcfdce"),
    "math500": Published("MATH500", "HuggingFaceH4/MATH-500", ("test.jsonl",), "7b01d88e468a061e"),
    "aime2024": Published(
        "AIME 2024", "HuggingFaceH4/aime_2024", ("data/train-00000-of-00001.parquet",), "edc6305ed9d32915"
    ),
    "aime2025": Published("AIME 2025", "math-ai/aime25", ("test.jsonl",), "0e7f2a360ad69ea4"),
    "mmlu-stem": Published(
        "MMLU STEM", "cais/mmlu", ("all/test-00000-of-00001.parquet",), "c4a1ce408f7c9f64", _STEM
    ),
    "acpbench": Published("ACPBench", "ibm-research/acp_bench", _ACP_FILES),
}


def find_published(name: str) -> Published | None:
    key = re.sub(r"^aime(?=\d\d$)", "aime20", name_key(name))
    spellings = {
        name_key(one): known for short, known in PUBLISHED.items() for one in (short, known.repository)
    }
    return spellings.get(key)


def recognise(problems: Sequence[Problem]) -> str | None:
    """The benchmark's name if these problems are exactly a published set, whole and not reworded.
    Else None.
    """
    own = fingerprint(problems)
    return next((known.benchmark for known in PUBLISHED.values() if known.fingerprint == own), None)


def fingerprint(problems: Sequence[Problem]) -> str:
    """A hash of the problems. It ignores order, spacing, punctuation and leading zeros, which vary among
    copies.
    """
    texts = (f"{problem.question}{(problem.gold or '').lstrip('0')}" for problem in problems)
    return content_hash(sorted(re.sub("[^A-Za-z0-9]+", "", text) for text in texts))[:16]


def download_problems(dataset: Published) -> list[Problem]:
    """Download a data set through Hugging Face's cache, so HF_HOME, HF_TOKEN, HF_ENDPOINT and HF_HUB_OFFLINE
    apply.
    """
    problems: list[Problem] = []
    for file in dataset.files:
        found, _ = read_problems(_download(dataset.repository, file), {}, dataset.subjects)
        part = f"{file.partition('/')[0]}/" if len(dataset.files) > 1 else ""
        problems += [replace(problem, id=part + problem.id) for problem in found]
    # These come sorted by subject or task, and the first N should not be all of one.
    if dataset.subjects or len(dataset.files) > 1:
        problems.sort(key=lambda problem: content_hash(problem.id))
    return problems


def _download(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repository, file, repo_type="dataset")
    # The hub's errors have no common base: they derive from OSError, ValueError and its HTTP client's own.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise ThinkledgerError(
            f"{repository}: {file} is not in the cache and could not be downloaded ({cause})."
            " Check the connection, or pass --dataset with a copy of the file."
        ) from error
