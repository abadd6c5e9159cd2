"""The outline of a report: its sections, and the kinds of chart and table in each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from thinkledger.reports.figures import (
    allocation_figures,
    call_figures,
    choice_figures,
    cost_figures,
    curve_figures,
    evidence_tables,
    group_figures,
    landscape_figures,
    loss_figures,
    method_figures,
    overlay_figures,
    sampling_figures,
    slope_figures,
    study_figures,
)
from thinkledger.reports.figures.contents import ReportTable
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Figure


@dataclass(frozen=True)
class Kind:
    name: str
    """The name that the `plot` command takes."""
    title: str
    figures: Callable[[Scope], Iterable[Figure]]
    caption: str
    needs: str
    command: str
    """A command that produces what the kind `needs`."""
    most: int = 12
    """The most figures of this kind in one report. `plot` can draw the rest."""
    leads: bool = False
    """Whether its measured figures stand right under the answer. All others are one click away."""
    first: bool = False
    """Whether those figures come before all the other evidence under the answer."""
    fitted: bool = False


@dataclass(frozen=True)
class Part:
    title: str
    kinds: tuple[Kind, ...]
    tables: tuple[Callable[[Scope], ReportTable], ...] = ()


_INGEST = "thinkledger ingest"
_SWEEP = "thinkledger run-budget-sweep"

CHOICE = Kind("choice", "What to run", choice_figures.choice_figures, "", "a score in percent", _INGEST)
GROUPS = Kind(
    "groups",
    "Scores by group",
    group_figures.group_figures,
    "A mean can hide a group that does badly. A star marks each group's own choice.",
    "problems with a column to group them by",
    "thinkledger report --by COLUMN",
    leads=True,
    first=True,
)
_RETURNS = (
    Kind(
        "curves",
        "Score against compute",
        curve_figures.curve_figures,
        "Bars and bands are 95% intervals. Between two budgets, the solid line is what `thinkledger fit`"
        " predicts. A dashed fit only describes the points, and df is how many it has to spare.",
        "a series of grade A1 to B with a stated budget",
        _INGEST,
        most=40,
        leads=True,
        fitted=True,
    ),
    Kind(
        "overlay",
        "Measured over published",
        overlay_figures.overlay_figures,
        "The measured curves, over the published points for the same benchmark.",
        "a run on a benchmark that also has published points",
        f"{_SWEEP} --dataset gsm8k",
    ),
    Kind(
        "marginal-utility",
        "Marginal utility",
        slope_figures.marginal_utility_figures,
        "What a little more compute buys: the slope of the fit with its 95% band, and each step between two"
        " budgets as a point. Tokens and samples cannot be compared directly.",
        "a series with three numeric budgets",
        _INGEST,
        most=8,
        fitted=True,
    ),
    Kind(
        "elasticity",
        "Elasticity",
        slope_figures.elasticity_figures,
        "The percentage by which the score rises for 1% more compute: from the fit, and for each step.",
        "a series with three numeric budgets",
        _INGEST,
        most=8,
        fitted=True,
    ),
    Kind(
        "difficulty",
        "Gains by difficulty",
        allocation_figures.difficulty_figures,
        "Bars are 95% intervals of the paired gain. The number of problems is in brackets.",
        "problems with levels, or four samples of each",
        f"{_SWEEP} --samples 4",
        leads=True,
    ),
    Kind(
        "losses",
        "Where points are lost",
        loss_figures.loss_figures,
        "What became of the attempts at each budget. A truncated one was cut off, and an interrupted one"
        " was stopped and asked for its answer. More tokens can change both kinds, for better or worse.",
        "attempts",
        _SWEEP,
        leads=True,
    ),
)
_COSTS = (
    Kind(
        "calls",
        "Where the app's money goes",
        call_figures.call_figures,
        "What an app's first, second and later calls to a model cost, at each setting. A call that only some"
        " queries make counts for those alone, so the cells of a setting add up to its cost.",
        "a sweep of an app",
        f"{_SWEEP} --app FILE.py:FUNCTION",
        leads=True,
        first=True,
    ),
    Kind(
        "frontier",
        "The best at each cost",
        cost_figures.frontier_figures,
        "The options that no cheaper one beats, whether by thinking longer or by sampling more. The band is"
        " their 95% interval.",
        "two options whose tokens are known",
        _SWEEP,
    ),
    Kind(
        "cost-frontier",
        "Price-only frontier",
        cost_figures.price_figures,
        "Each model's best score with one sample, as if all used the same tokens. A band runs from a"
        " model's cost in the low tier to its cost in the high one. The dashed line is the frontier.",
        "a score and a price for one model",
        "thinkledger prices",
    ),
)
_SAMPLING = (
    Kind(
        "sampling",
        "Pass@k, vote and forecast",
        sampling_figures.sampling_figures,
        "Pass@k counts a problem as solved if any sample is right; a vote needs no verifier. The formula"
        " 1 − (1 − p)^k takes all problems to be equally hard, and is shown for comparison.",
        "several samples of each problem, each right or wrong",
        f"{_SWEEP} --samples 8",
        leads=True,
    ),
    Kind(
        "budget-samples",
        "Think longer or sample more",
        allocation_figures.budget_sample_figures,
        "The score of a majority vote. Along a line the cost is the same, so its highest score is the best"
        " buy.",
        "several samples at several budgets",
        f"{_SWEEP} --samples 8",
        most=6,
        leads=True,
    ),
    Kind(
        "ways",
        "Revise, search, vote or think longer",
        method_figures.way_figures,
        "Ways to spend compute on one model, on the problems that all of them tried. Discarded tokens count,"
        " and a reward model's own cost does not. Bars are 95% intervals.",
        "a run of revisions or of a search",
        f"{_SWEEP} --method revise --budgets 3",
        most=7,
        leads=True,
    ),
    Kind(
        "policies",
        "Adaptive policies",
        allocation_figures.policy_figures,
        "Policies replayed on the stored attempts. One that lies above the grey lines beats a fixed"
        " setting of the same cost. The oracle knows the answers and cannot be deployed.",
        "several samples, or answers from partway through a trace",
        f"{_SWEEP} --method early-stop --samples 8",
        most=4,
        leads=True,
    ),
)
_STUDY = (
    Kind(
        "methods",
        "Budget methods",
        study_figures.method_figures,
        "One model under each way of holding it to a budget.",
        "two methods on one model over the same budgets",
        f"{_SWEEP} --method direct,early-stop",
        leads=True,
    ),
    Kind(
        "styles",
        "Prompt styles",
        study_figures.style_figures,
        "One model under each instruction on how to reason.",
        "two prompt styles on one model",
        f"{_SWEEP} --style sbs,c2f,aav",
        leads=True,
    ),
    Kind(
        "best-style",
        "Best style",
        study_figures.best_style_figures,
        "The prompt style with the highest score, and that score. A cell's tooltip has the others: many"
        " leads are small.",
        "two prompt styles at one budget",
        f"{_SWEEP} --style sbs,c2f,aav",
    ),
    Kind(
        "smaller-models",
        "Where the smaller model leads",
        study_figures.smaller_model_figures,
        "Neighbours in size within a family, shaded where the smaller one's line is higher. The shading is no"
        " test: `thinkledger compare` says whether a lead is more than noise.",
        "two sizes of one family under the same method and style",
        f"{_SWEEP} --plan FILE",
    ),
    Kind(
        "model-types",
        "Model types",
        study_figures.model_type_figures,
        "The best instruction, math and reasoning model of about one size, shaded by the one whose line is"
        " highest.",
        "two types of model of about one size",
        f"{_SWEEP} --plan FILE",
    ),
    Kind(
        "latency",
        "Score against seconds",
        study_figures.latency_figures,
        "Where models share a device, each range is shaded by the one that scores highest within that time.",
        "a run and a latency profile of its model",
        "thinkledger profile-latency",
    ),
)
_LANDSCAPE = (
    Kind(
        "rankings",
        "Rankings",
        landscape_figures.ranking_figures,
        "Each model's best score with one sample and, joined to it, its best with several. Budgets and"
        " protocols differ from row to row. Pass@k and disputed points are left out.",
        "two models on one benchmark",
        _INGEST,
    ),
    Kind(
        "size",
        "Score against model size",
        landscape_figures.size_figures,
        "One sample a problem, within one source, in the setting that most of its models share.",
        "two sizes of one family of models",
        _INGEST,
    ),
    Kind(
        "sensitivity",
        "Sensitivity to compute",
        landscape_figures.sensitivity_figures,
        "The most that any one series gains over its least budget. It depends on how low that series"
        " starts. A row marked pass@k needs a verifier that knows the answer. Grey is a lack of evidence, not"
        " of effect.",
        "a series with a mechanism and two budgets",
        _INGEST,
    ),
)
_EVIDENCE = (
    Kind(
        "evidence",
        "Evidence density",
        landscape_figures.evidence_figures,
        "Where the evidence is thick, and where it is thin or of a low grade.",
        "points",
        _INGEST,
    ),
)

OUTLINE = (
    Part("Returns to compute", (GROUPS, *_RETURNS), (evidence_tables.fit_table,)),
    Part("Cost", _COSTS, (cost_figures.cost_table,)),
    Part("Sampling and allocation", _SAMPLING),
    Part("Under a tight budget", _STUDY, (evidence_tables.findings_table,)),
    Part("Across models", _LANDSCAPE),
    Part("The evidence", _EVIDENCE),
)
KINDS = {CHOICE.name: CHOICE} | {kind.name: kind for part in OUTLINE for kind in part.kinds}
