"""The command line on a slow scripted engine, as a process that a test can kill."""

import os
import random
import time
from pathlib import Path

from tests.runs.scripted import ScriptedEngine, rambler
from thinkledger.cli import main
from thinkledger.runs.sweep import batches


class GatedEngine(ScriptedEngine):
    """Stalls after 50 requests until the file $GATE exists, so that no test races against its end."""

    def collect(self):
        time.sleep(0.01)
        is_open = len(self.requests) < 50 or Path(os.environ["GATE"]).exists()
        return super().collect() if is_open else []


def unrepeatable(question, said, seed):
    """Like a GPU whose results vary with its batches."""
    return rambler(question, said, random.random())


if __name__ == "__main__":
    script = unrepeatable if os.environ.get("UNREPEATABLE") else rambler
    batches.open_engine = lambda spec: GatedEngine(script, capacity=3)
    main()
