CREATE TABLE runs (
    id INTEGER NOT NULL PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    identity TEXT NOT NULL,
    origin TEXT NOT NULL,
    model TEXT NOT NULL,
    benchmark TEXT NOT NULL,
    method TEXT,
    style TEXT,
    grading TEXT NOT NULL,
    settings TEXT NOT NULL,
    environment TEXT NOT NULL,
    created_at TEXT NOT NULL,
    state TEXT NOT NULL,
    planned_attempts INTEGER,
    decoded_tokens INTEGER NOT NULL,
    prefill_tokens INTEGER NOT NULL,
    seconds REAL NOT NULL,
    revision INTEGER NOT NULL,
    summarised_revision INTEGER NOT NULL
) STRICT;

CREATE TABLE problems (
    key INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs (id),
    problem_id TEXT NOT NULL,
    gold TEXT,
    question TEXT,
    text_hash TEXT,
    answer_type TEXT,
    choices TEXT,
    level TEXT,
    n_samples INTEGER,
    n_correct INTEGER CHECK (n_correct BETWEEN 0 AND n_samples),
    UNIQUE (run_id, problem_id)
) STRICT;

-- token_ids: unsigned 32-bit integers, little-endian.
CREATE TABLE traces (
    problem_key INTEGER NOT NULL REFERENCES problems (key),
    sample INTEGER NOT NULL,
    token_ids BLOB NOT NULL,
    text TEXT NOT NULL,
    finished INTEGER NOT NULL,
    splices TEXT NOT NULL,
    PRIMARY KEY (problem_key, sample)
) STRICT;

-- Attempts with the same answer and verdict share one row.
CREATE TABLE verdicts (
    key INTEGER PRIMARY KEY,
    status TEXT NOT NULL CHECK (status IN ('correct', 'wrong', 'no-answer', 'grader-timeout')),
    answer TEXT,
    canonical TEXT,
    extraction TEXT,
    grader_version TEXT NOT NULL
) STRICT;

CREATE INDEX verdicts_by_answer ON verdicts (answer);

-- The response is the first trace_chars characters of the sample's trace, followed by tail.
-- With neither budget nor budget_label, the row is the attempt's own end.
CREATE TABLE attempts (
    problem_key INTEGER NOT NULL REFERENCES problems (key),
    sample INTEGER NOT NULL,
    budget INTEGER CHECK (budget > 0),
    budget_label TEXT,
    verdict_key INTEGER NOT NULL REFERENCES verdicts (key),
    tokens INTEGER,
    prompt_tokens INTEGER,
    thinking_tokens INTEGER,
    spliced_tokens INTEGER NOT NULL DEFAULT 0,
    truncated INTEGER NOT NULL DEFAULT 0,
    thinking_open INTEGER NOT NULL DEFAULT 0,
    over_budget INTEGER NOT NULL DEFAULT 0,
    reward REAL,
    graded_from INTEGER NOT NULL DEFAULT 0,
    trace_chars INTEGER NOT NULL DEFAULT 0,
    tail TEXT
) STRICT;

CREATE UNIQUE INDEX attempts_once ON attempts (problem_key, sample, coalesce(budget, budget_label, 'natural'));
