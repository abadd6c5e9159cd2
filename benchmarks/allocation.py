"""Adaptive policies against majority@64, as the mean of the four Qwen3 4B and 8B probe files."""

import numpy as np
from shared_runs import attempts_folder, read_runs

from thinkledger.analysis.allocation.allocate import allocation_of


def main() -> None:
    results = [allocation_of(run) for run in read_runs(attempts_folder(__doc__), "probes_Qwen3-[48]B*")]
    by_policy = [{row.policy: row for row in result.rows} for result in results]
    baseline = np.mean([rows["majority@64"].score for rows in by_policy])
    print(f"Means of {len(results)} runs, each over {results[0].n_orders} sample orders.\n")
    print("| Policy | Score | Against majority@64 | Share of its tokens | Fixed, at the same cost | Target |")
    print("|---|---|---|---|---|---|")
    for name, first in by_policy[0].items():
        if name.startswith("budget@"):
            continue
        rows = [one[name] for one in by_policy]
        score, tokens = np.mean([(row.score, row.baseline_token_percent) for row in rows], axis=0)
        fixed = np.mean([row.fixed_score for row in rows]) if first.kind == "adaptive" else None
        met = fixed is not None and score >= baseline - 1 and tokens < 10 and score > fixed
        print(
            f"| `{name}` | {score:.1f} | {score - baseline:+.1f} | {tokens:.1f}% |"
            f" {'' if fixed is None else f'{fixed:.1f}'} | {'met' if met else ''} |"
        )
    wasted = [result.overthinking.token_percent for result in results if result.overthinking]
    print(f"\nTokens spent after the answer last changed: {min(wasted):.0f}% to {max(wasted):.0f}%.")


if __name__ == "__main__":
    main()
