"""lm-evaluation-harness run once per budget, for sweep_speed.py. It runs in that tool's own environment.

Only its generation is timed: the model is loaded once, and no task is built or scored.
"""

import json
import sys
from importlib.metadata import version
from time import perf_counter

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

order = json.load(sys.stdin)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = HFLM(order["model"], dtype="float32", device=device, batch_size=order["batch_size"])
started, responses = perf_counter(), []
for budget in order["budgets"]:
    settings = {"until": [], "max_gen_toks": budget, "do_sample": False}
    requests = [Instance("generate_until", {}, (prompt, settings), 0) for prompt in order["prompts"]]
    responses.append(model.generate_until(requests, disable_tqdm=True))
print(
    json.dumps({"version": version("lm_eval"), "seconds": perf_counter() - started, "responses": responses})
)
