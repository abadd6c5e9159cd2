"""For each kind of table: the ledger's columns, and other headings that people give them.

Case, spaces, punctuation and anything in brackets do not count. An earlier synonym wins over a later one.
"""

from typing import Literal

from thinkledger.schema.point_records import Point

_MODEL = "model_name model_id model_version llm system models llms"
_BENCHMARK = "bench dataset benchmark_name dataset_name data_set eval task task_name"
_BUDGET = (
    "token_budget thinking_budget budget_tokens max_tokens max_new_tokens max_thinking_tokens token_limit"
    " token_cap cap reasoning_effort effort"
)
_SOURCE = "source paper reference citation"
_NOTES = "note comment comments remark remarks"

GOLD_HEADINGS = (
    "gold_answer answer_key correct_answer expected_answer ground_truth reference_answer true_answer"
    " gt_answer golden_answer target expected ideal expected_output expected_tool_calls gt truth label"
    " reference solution"
)
"""Beside `gold`. In a file of problems, `answer` is one too; in a file of attempts it is the model's."""
QUESTION_HEADINGS = "problem prompt input query"
GROUP_HEADINGS = "conversation_id session_id trace_id"

_OF_A_PROBLEM = {
    "run": "run_name",
    "model": f"{_MODEL} agent agent_name",
    "benchmark": _BENCHMARK,
    "method": "budget_method",
    "style": "prompt_style",
    "problem_id": "question_id task_id doc_id item_id example_id unique_id problem_idx problem_index"
    " problem_number problem_no qid instance_id custom_id id problem",
    "level": "difficulty",
    "gold": GOLD_HEADINGS,
    "budget": _BUDGET,
}

SYNONYMS: dict[Literal["points", "attempts", "counts", "prices"], dict[str, str]] = {
    "attempts": _OF_A_PROBLEM
    | {
        "sample": "sample_id sample_idx sample_index sample_no sample_number attempt trial rollout repeat"
        " epoch seed",
        "budget_label": "",
        "question": "question_text",
        "group": "",
        "accepted": "",
        "response": "completion actual_output model_response model_output output generation generated_text"
        " responses completions outputs generations",
        "answer": "extracted_answer predicted_answer model_answer final_answer prediction pred"
        " parsed_answer predictions preds",
        "correct": "is_correct passed success resolved solved is_resolved is_solved is_success succeeded"
        " symbolic_correct judge_correct correctness verdict result outcome",
        "score": "partial_score scores",
        "status": "",
        "detail": "",
        "extraction": "",
        "tokens": "completion_tokens output_tokens generated_tokens response_tokens tokens_used num_tokens"
        " n_tokens token_count num_generated_tokens num_output_tokens candidates_token_count",
        "prompt_tokens": "input_tokens num_input_tokens num_prompt_tokens prompt_token_count",
        "thinking_tokens": "reasoning_tokens thoughts_token_count",
        "spliced_tokens": "",
        "cached_tokens": "cached_input_tokens cached_prompt_tokens cache_read_tokens"
        " cache_read_input_tokens input_tokens_cache_read cached_content_token_count",
        "cache_write_tokens": "cache_creation_input_tokens cache_creation_tokens input_tokens_cache_write",
        "total_tokens": "total_token_count",
        "tier": "service_tier",
        "host": "",
        "model_version": "",
        "tool_calls": "",
        "calls": "",
        "reward_calls": "",
        "first_token_seconds": "",
        "output_cap": "",
        "temperature": "",
        "top_p": "",
        "usd": "cost_usd usd_cost total_cost_usd total_cost cost dollars cost_dollars instance_cost"
        " attempt_cost api_cost spend $ cost_cents",
        "seconds": " ".join(
            f"{time}_{unit}"
            for unit in ("s", "sec", "secs", "seconds", "ms", "millis", "milliseconds", "minutes", "")
            for time in ("latency", "duration", "elapsed", "wall_time", "total_time", "runtime", "time")
        )
        + " elapsed_time response_time response_time_ms secs ms milliseconds",
        "steps": "n_steps num_steps step_count agent_steps turns n_turns num_turns api_calls llm_calls"
        " model_calls n_calls iterations",
        "confidence": "mean_logprob avg_logprob mean_log_prob avg_log_prob logprob log_prob",
        "reward": "reward_score rm_score verifier_score rewards",
        "truncated": "is_truncated finish_reason stop_reason",
        "thinking_open": "",
        "over_budget": "",
        "graded_from": "",
        "answer_type": "",
        "choices": "options",
    },
    "counts": _OF_A_PROBLEM
    | {
        "n_samples": "num_samples samples n_attempts n_total total n",
        "n_correct": "num_correct correct_count n_passed correct c",
    },
    "prices": {
        "model": f"{_MODEL} name",
        "as_of": "date price_date access_date accessed updated",
        "source_id": f"{_SOURCE} url provider",
        "usd_per_million_input_tokens": "input_price price_input price_in input_cost input_usd prompt_price"
        " input_per_million input_per_mtok input_cost_per_token input",
        "usd_per_million_output_tokens": "output_price price_output price_out output_cost output_usd"
        " completion_price output_per_million output_per_mtok output_cost_per_token output",
        "usd_per_million_cached_tokens": "cached_price cached_input_price cached_input cache_read_price"
        " cache_read cache_read_input_token_cost cached",
        "usd_per_million_cache_write_tokens": "cache_write_price cache_write cache_creation_input_token_cost",
        "long_prompt_tokens": "",
        "long_usd_per_million_input_tokens": "long_input_price",
        "long_usd_per_million_output_tokens": "long_output_price",
        "long_usd_per_million_cached_tokens": "long_cached_price",
        "usd_per_gpu_hour": "gpu_hour gpu_hour_price price_per_gpu_hour",
        "notes": _NOTES,
    },
    "points": dict.fromkeys(Point.model_fields, "")
    | {
        "id": "# no row",
        "source_id": _SOURCE,
        "access_date": "accessed date_accessed accessed_on retrieved date",
        "model": _MODEL,
        "benchmark": _BENCHMARK,
        "mechanism": "mech",
        "proxy": "proxy_type compute_proxy",
        "proxy_value": "compute_value compute val value x",
        "score": "accuracy acc accuracy_pct accuracy_percent score_pct score_percent mean_score result"
        " performance resolved pass_rate y",
        "uncertainty": "unc reading_error ±",
        "extraction_method": "extraction",
        "exact_location": "location loc",
        "grade": "gr evidence_grade",
        "notes": _NOTES,
        "series": "series_id",
        "budget_label": "effort_level thinking_level",
        "n_problems": " ".join(
            f"{count}{things}"
            for things in ("problems", "questions", "tasks", "puzzles", "entries", "examples", "instances")
            for count in ("n_", "num_", "#", "number_of_")
        )
        + " problems questions n_tasks_attempted",
        "mean_prompt_tokens": "mean_input_tokens avg_input_tokens avg_prompt_tokens",
        "mean_usd": "mean_cost_usd avg_cost_usd",
        "mean_seconds": "mean_duration_seconds avg_seconds mean_latency_s avg_latency_s",
        "mean_steps": "mean_agent_steps avg_steps",
        "standard_error": "stderr std_err std_error se sem",
        "subset": "difficulty level",
        "style": "prompt_style prompting prompt",
        "method": "budget_method strategy",
        "selection": "selection_rule",
        "samples": "n_samples num_samples k votes C_samp",
        "budget": _BUDGET,
        "mean_tokens": "avg_tokens average_tokens avg_thinking_tokens mean_thinking_tokens"
        " average_thinking_tokens avg_output_tokens mean_output_tokens tokens_used",
        # Each of these three is a proxy and its value in one column.
        "tokens": "thinking_tokens reasoning_tokens output_tokens n_tokens num_tokens C_tok",
        "usd": "cost cost_usd cost_per_task cost_per_query dollars C_usd C_$",
        "flops": "flop C_flops",
    },
}
