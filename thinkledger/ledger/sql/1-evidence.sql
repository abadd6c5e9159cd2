CREATE TABLE points (
    id TEXT NOT NULL PRIMARY KEY,
    source_id TEXT,
    source_type TEXT,
    access_date TEXT,
    model TEXT NOT NULL,
    benchmark TEXT NOT NULL,
    metric TEXT NOT NULL,
    mechanism TEXT CHECK (mechanism IN ('M1', 'M2', 'M3', 'M4')),
    proxy TEXT CHECK (proxy IN ('C_tok', 'C_samp', 'C_usd', 'C_flops')),
    proxy_value REAL CHECK (proxy_value > 0),
    score REAL NOT NULL,
    uncertainty REAL CHECK (uncertainty >= 0),
    extraction_method TEXT,
    exact_location TEXT,
    grade TEXT NOT NULL CHECK (grade IN ('A1', 'A2', 'A3', 'B', 'C', 'D')),
    notes TEXT,
    series TEXT,
    budget_label TEXT,
    budget_order INTEGER,
    unit TEXT NOT NULL,
    kind TEXT NOT NULL,
    n_problems INTEGER,
    averaged_over INTEGER,
    standard_error REAL,
    score_low REAL,
    score_high REAL,
    subset TEXT,
    style TEXT,
    method TEXT,
    selection TEXT,
    samples INTEGER,
    budget INTEGER,
    token_basis TEXT,
    mean_tokens REAL,
    mean_prompt_tokens REAL,
    mean_spliced_tokens REAL,
    mean_flops REAL,
    truncated_percent REAL,
    no_answer_percent REAL,
    over_budget_percent REAL,
    second_hand INTEGER NOT NULL,
    disputed TEXT,
    source_row TEXT,
    run_id INTEGER REFERENCES runs (id)
) STRICT;

CREATE TABLE corrections (
    point_id TEXT NOT NULL REFERENCES points (id),
    replacement_id TEXT REFERENCES points (id),
    reason TEXT NOT NULL,
    made_at TEXT NOT NULL
) STRICT;

CREATE INDEX corrections_by_point ON corrections (point_id);
CREATE INDEX corrections_by_replacement ON corrections (replacement_id);

-- A later correction that names a point as the replacement brings it back.
CREATE VIEW current_points AS
SELECT * FROM points
WHERE NOT EXISTS (
    SELECT 1 FROM corrections AS retired
    WHERE retired.point_id = points.id AND NOT EXISTS (
        SELECT 1 FROM corrections AS restored
        WHERE restored.replacement_id = points.id AND restored.rowid >= retired.rowid
    )
)
ORDER BY points.rowid;

CREATE TABLE sources (
    id TEXT NOT NULL PRIMARY KEY,
    title TEXT,
    url TEXT,
    credit TEXT
) STRICT;

CREATE TABLE printed_fits (
    source_id TEXT NOT NULL,
    series TEXT NOT NULL,
    form TEXT NOT NULL,
    params TEXT NOT NULL,
    proxy_scale REAL NOT NULL,
    r2 REAL,
    exact_location TEXT NOT NULL
) STRICT;

CREATE TABLE models (
    name TEXT NOT NULL PRIMARY KEY,
    family TEXT,
    type TEXT,
    parameters_billion REAL,
    active_parameters_billion REAL
) STRICT;

CREATE TABLE benchmarks (
    name TEXT NOT NULL PRIMARY KEY,
    n_problems INTEGER,
    contamination TEXT
) STRICT;

CREATE TABLE aliases (
    kind TEXT NOT NULL CHECK (kind IN ('model', 'benchmark')),
    spelling TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (kind, spelling)
) STRICT;

CREATE TABLE prices (
    model TEXT NOT NULL,
    as_of TEXT NOT NULL,
    source_id TEXT NOT NULL,
    usd_per_million_input_tokens REAL,
    usd_per_million_output_tokens REAL,
    usd_per_gpu_hour REAL,
    notes TEXT
) STRICT;

CREATE TABLE latency_profiles (
    model TEXT NOT NULL,
    engine TEXT NOT NULL,
    hardware TEXT NOT NULL,
    concurrency INTEGER NOT NULL,
    base_seconds REAL NOT NULL,
    seconds_per_prompt_token REAL NOT NULL,
    seconds_per_output_token REAL NOT NULL,
    residual_seconds REAL NOT NULL,
    r2 REAL,
    n_measurements INTEGER NOT NULL,
    max_prompt_tokens INTEGER NOT NULL,
    max_output_tokens INTEGER NOT NULL,
    measured_at TEXT NOT NULL
) STRICT;
