"""Seconds for each deciding command on all the reference attempts, start-up and loading included."""

import sqlite3
from contextlib import closing
from time import perf_counter

from shared_runs import attempts_folder, ingested, thinkledger

COMMANDS = (
    ("fit", "--model", "Qwen3-8B", "--benchmark", "aime24"),
    ("fit", "--all"),
    ("returns", "--model", "Qwen3-8B", "--benchmark", "aime24"),
    ("compare", "probes_Qwen3-4B_aime24", "probes_Qwen3-8B_aime24"),
    ("compare", "--findings"),
    ("cost", "--measured"),
    ("sampling", "--model", "Qwen3-0.6B", "--benchmark", "aime24"),
    ("sampling", "--benchmark", "math500"),
    ("sampling", "--model", "Pythia 12B"),
    ("allocate", "--model", "Qwen3-8B", "--benchmark", "aime25"),
    ("allocate", "--benchmark", "math500"),
    ("frontier", "--benchmark", "aime24"),
    ("recommend", "--benchmark", "aime24", "--max-tokens", "50000"),
    ("recommend", "--benchmark", "aime25", "--min-score", "60"),
    ("recommend", "--benchmark", "math500"),
)


def main() -> None:
    with ingested(attempts_folder(__doc__), "*") as db:
        started = perf_counter()
        with closing(sqlite3.connect(db)) as raw:
            n_attempts = sum(1 for _ in raw.execute("SELECT * FROM attempts"))
        floor = perf_counter() - started
        print(f"Reading all {n_attempts:,} attempts with bare sqlite3 takes {floor:.1f} s.\n")
        print("| Command | Seconds | × the bare read |\n|---|---|---|")
        for command in COMMANDS:
            started = perf_counter()
            thinkledger(db, *command)
            seconds = perf_counter() - started
            print(f"| `{' '.join(command)}` | {seconds:.1f} | {seconds / floor:.1f} |")


if __name__ == "__main__":
    main()
