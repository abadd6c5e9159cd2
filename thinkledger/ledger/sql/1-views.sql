-- Views for people who browse the file. The program reads none of them.

-- The points that stand, under today's names, with their sources and models.
CREATE VIEW evidence AS
SELECT
    point.id,
    coalesce(model_alias.name, point.model) AS model,
    coalesce(benchmark_alias.name, point.benchmark) AS benchmark,
    point.metric, point.proxy, point.proxy_value, point.budget_label,
    point.score, point.unit, point.kind, point.uncertainty, point.score_low, point.score_high,
    point.grade,
    CASE
        WHEN point.source_type = 'local-run' THEN 'measured'
        WHEN point.second_hand THEN 'second-hand'
        ELSE 'published'
    END AS origin,
    point.disputed, point.mechanism, point.method, point.style, point.subset, point.selection,
    point.samples, point.n_problems, point.mean_tokens, point.series,
    point.source_id, sources.title AS source_title, sources.url AS source_url, point.exact_location,
    models.family, models.type AS model_type, models.parameters_billion, point.notes
FROM current_points AS point
LEFT JOIN aliases AS model_alias ON model_alias.kind = 'model' AND model_alias.spelling = point.model
LEFT JOIN aliases AS benchmark_alias
    ON benchmark_alias.kind = 'benchmark' AND benchmark_alias.spelling = point.benchmark
LEFT JOIN sources ON sources.id = point.source_id
LEFT JOIN models ON models.name = coalesce(model_alias.name, point.model);

CREATE VIEW series_summary AS
SELECT
    series, group_concat(DISTINCT model) AS model, group_concat(DISTINCT benchmark) AS benchmark,
    max(proxy) AS proxy, count(*) AS n, count(disputed) AS n_disputed,
    min(proxy_value) AS least_budget, max(proxy_value) AS largest_budget,
    min(score) AS lowest_score, max(score) AS highest_score,
    group_concat(DISTINCT grade) AS grades, group_concat(DISTINCT origin) AS origin
FROM evidence
GROUP BY series;

CREATE VIEW correction_log AS
SELECT
    made_at,
    CASE
        WHEN replacement_id IS NULL THEN 'retracted'
        WHEN replacement_id = point_id THEN 'restored'
        ELSE 'amended'
    END AS action,
    reason, point_id, replacement_id, former.model, former.benchmark,
    former.score AS former_score, replacement.score AS new_score
FROM corrections
JOIN points AS former ON former.id = point_id
LEFT JOIN points AS replacement ON replacement.id = replacement_id
ORDER BY corrections.rowid;

-- Each attempt with its problem, verdict and whole response.
CREATE VIEW attempt_log AS
SELECT
    runs.name AS run, runs.model, runs.benchmark, runs.method, runs.style,
    problems.problem_id, problems.level, attempts.sample,
    coalesce(attempts.budget, attempts.budget_label, 'natural') AS budget,
    verdicts.status, verdicts.answer, problems.gold, attempts.tokens, attempts.truncated, attempts.reward,
    coalesce(substr(traces.text, 1, attempts.trace_chars), '') || attempts.tail AS response
FROM attempts
JOIN problems ON problems.key = attempts.problem_key
JOIN runs ON runs.id = problems.run_id
JOIN verdicts ON verdicts.key = attempts.verdict_key
LEFT JOIN traces ON traces.problem_key = attempts.problem_key AND traces.sample = attempts.sample;
