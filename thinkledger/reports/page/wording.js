// A decision in the words of `recommend`: the twin of analysis/deployment/reasons.py and promises.py. A test
// holds the two together. `state` has an answer's data, the `limits` that are set, and what `decide` gave.
const ALIKE = "The options are alike, and no practical number of problems would settle it.";

const inFigures = (number) => number.toLocaleString("en", { maximumSignificantDigits: 10 });
const pointWords = (count) => `${count} point${count === 1 ? "" : "s"}`;
const amountWords = (words, cost) => words.replace("{}", inFigures(cost));

// Python rounds a half to the even number.
function whole(number) {
  const rounded = Math.round(number);
  return rounded - number === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

function limitWords({ rule, limits }) {
  const listed = costLimits(rule, limits).map(({ words, limit }) => amountWords(words, limit));
  return listed.length ? ` within ${listed.join(" and ")}` : "";
}

// Rounded down, so that a chance that falls short of the confidence never reads as enough.
function chanceWords(opening, percent) {
  if (percent === null) return "";
  return `${opening} a chance of ${percent > 99 ? "over 99" : percent < 1 ? "under 1" : Math.floor(percent + 1e-9)}%`;
}

function claimWords({ offers, goal }) {
  const parts = [];
  if (goal.minScore !== undefined) parts.push(`reaches ${goal.minScore}%`);
  if (goal.within !== undefined) parts.push(`loses at most ${pointWords(goal.within)} against ${offers[goal.against]?.against ?? "the best"}`);
  return parts.join(" and ");
}

function savingWords({ rule, axis, choice }, baseline) {
  const [cost, before] = [rule.costs[axis][choice], rule.costs[axis][baseline]];
  if (cost === null || !before) return "";
  const percent = +(100 * (1 - cost / before)).toFixed(10);
  if (!percent) return ", which costs the same";
  const [noun, size] = [axis === "usd" ? "cost" : axis, Math.abs(percent)];
  const share = (size >= 1 && size <= 99) || size > 100 ? whole(size) : Math.floor(10 * size) / 10;
  return percent >= 0 ? `, which saves ${share}% of the ${noun}` : `, which adds ${share}% to the ${noun}`;
}

function headline(state) {
  const { offers, goal, promise, choice, ladder } = state;
  if (!state.allowed.length) return state.noModel ? "No model counts. Tick one." : `Nothing fits${limitWords(state)}.`;
  const likeliest = offers[promise?.likeliest];
  if (choice === null) {
    const nearest = `${likeliest.words}, which scored ${likeliest.score_text}${chanceWords(", and has", promise.chance)}`;
    return `There is no promise: nothing${limitWords(state)} ${claimWords(state)}. The likeliest is ${nearest}.`;
  }
  const name = offers[choice].words;
  if (!promise) {
    const saving = state.rule.costs[state.axis][choice] < state.rule.costs[state.axis][ladder.best] ? savingWords(state, ladder.best) : "";
    return `Use ${name}${saving && `${saving} of the best`}. No promise was asked for.`;
  }
  if (!promise.made) {
    return `At ${goal.confidence}% confidence there is no promise that any option ${claimWords(state)}. The likeliest is ${name}${chanceWords(", with", promise.chance)}.`;
  }
  if (!promise.keep) return `Use ${name}${savingWords(state, goal.against)}. At ${goal.confidence}% confidence, it ${claimWords(state)}.`;
  if (!likeliest) return `Keep ${name}: no option is cheaper.`;
  return `Keep ${name}: nothing cheaper is shown to stay within ${pointWords(goal.within)} of it. The likeliest is ${likeliest.words}${chanceWords(", with", promise.likeliest_chance)}.`;
}

// The z-score that a claim needs, found by halving the range.
function neededZ(confidence, nTests = 1) {
  const share = (confidence / 100) ** (1 / nTests);
  let [low, high] = [-8, 8];
  while (high - low > 1e-12) {
    const middle = (low + high) / 2;
    if (normalCdf(middle) < share) low = middle;
    else high = middle;
  }
  return low;
}

// How many problems in all would lift `z` to `needed`. Infinity where that is out of all reason.
function problemsWanted({ rule, offers }, z, needed, one, other) {
  const factor = z > 1e-9 ? ((needed + neededZ(100 * rule.power)) / z) ** 2 : Infinity;
  if (factor > 10 && factor * Math.min(rule.units[one], rule.units[other]) > rule.mostUnits) return Infinity;
  const atHand = Math.min(offers[one].n_problems, offers[other].n_problems);
  return Math.max(Math.ceil(factor * atHand), atHand + 1);
}

function moreProblems({ offers }, wanted, involved) {
  const more = wanted - Math.min(...involved.map((index) => offers[index].n_problems));
  const step = 10 ** Math.max(`${more}`.length - 2, 0);
  return `About ${inFigures(whole(more / step) * step)} more problem${more === 1 ? "" : "s"} would tell.`;
}

// What it would take to promise the claim of an option. Null where it is shown to be false.
function claimRemedy(state, { option, nTests }) {
  const { rule, goal } = state;
  if (!state.measured) return "Published scores cannot settle it: measure the options on your problems.";
  const needed = neededZ(goal.confidence, nTests);
  const rivals = goal.within === undefined ? [] : goal.against === undefined ? state.allowed : [goal.against];
  const parts = rivals.filter((rival) => rival !== option).map((rival) => ({ rival, z: pairZ(rule, option, rival, goal.within / 100, false) }));
  if (goal.minScore) parts.push({ rival: option, z: reachZ(rule, option, goal.minScore / 100, false) });
  const open = parts.filter(({ z }) => z < needed);
  const involved = [option, ...open.map(({ rival }) => rival)];
  const hasUnscoredRival = rule.hasUnscoredRival && goal.against === undefined && goal.within !== undefined;
  if (hasUnscoredRival || involved.some((index) => rule.best[index] > rule.worst[index])) {
    return "Attempts that are unscored or unfinished count against it. Finish the sweep, or score them with `thinkledger regrade`.";
  }
  if (!open.length || open.some(({ z }) => z < -needed)) return null;
  // A part that now seems false is settled by showing that it is.
  const weakest = highest(open, ({ z }) => -z);
  const wanted = Math.max(...(weakest.z < 0 ? [weakest] : open).map(({ z, rival }) => problemsWanted(state, Math.abs(z), needed, option, rival)));
  if (wanted < Infinity) return moreProblems(state, wanted, involved);
  return goal.within === undefined ? "Its score is so near the bar that no practical number of problems would settle it." : ALIKE;
}

// What the evidence leaves open, and what would settle it. Null where nothing is open.
function openQuestion(state) {
  const { rule, offers, promise, choice, ladder, frontier } = state;
  if (!state.allowed.length) return null;
  if (promise) {
    const claim = claimsOf(rule, state.allowed, state.goal).find(({ option }) => option === promise.likeliest);
    const remedy = claim && (claim.z > 0 || !promise.made) && claimRemedy(state, claim);
    return remedy ? `whether ${offers[claim.option].words} ${claimWords(state)}. ${remedy}` : null;
  }
  if (!state.measured) return null;
  const leadNeeds = (nOptions) => neededZ(97.5, Math.max(nOptions, 2));
  const [costs, onFrontier] = [rule.costs[state.axis], new Set(frontier)];
  const near = state.allowed.filter((index) => onFrontier.has(index) || costs[index] === costs[choice]);
  const needed = leadNeeds(near.length);
  const tied = near.filter((index) => index !== choice && Math.abs(pairZ(rule, choice, index, 0, false)) < needed);
  // The rung below is the alternative that people would take; failing that, the cheapest tie.
  const others = choice === ladder.best ? [...Object.values(ladder), ...tied] : [ladder.best];
  const pairs = others.filter((index) => tied.includes(index)).map((index) => (choice === ladder.best ? [choice, index] : [index, choice]));
  const [leader, rival] = pairs.find(([first, second]) => rule.score[first] - rule.score[second] > rule.negligible) ?? [];
  if (leader === undefined) return null;
  const wanted = problemsWanted(state, pairZ(rule, leader, rival, 0, false), leadNeeds(frontier.length), leader, rival);
  return `whether ${offers[leader].words} beats ${offers[rival].words}. ${wanted < Infinity ? moreProblems(state, wanted, [leader, rival]) : ALIKE}`;
}

// A limit on tokens or dollars is on their mean, and many single queries may pass it.
function meanWords({ rule, offers, limits }, index) {
  return costLimits(rule, limits)
    .filter(({ isDeadline }) => !isDeadline)
    .map(({ axis, words, limit }) => {
      const costs = offers[index].query_costs[axis];
      const over = costs && whole(100 * (costs.filter((cost) => cost > limit * (1 + rule.rounding)).length / costs.length));
      return `The limit of ${amountWords(words, limit)} is a mean, which ${costs ? `${over}% of queries exceed` : "single queries can exceed"}.`;
    });
}

function agreementWords({ offers, goal }, index) {
  const baseline = offers[goal.against];
  if (!baseline) return "A model seldom repeats its recording in full. Pick the recorded setting as what you run today, to see the gap.";
  const itself = `recorded setting agrees with itself ${whole(baseline.score)}%.`;
  return index === goal.against ? `The ${itself}` : `It agrees ${whole(offers[index].score)}%, where the ${itself}`;
}

// The warnings that depend on the limits or the choice. The answer's others are always shown.
function warningsOf(state) {
  const { rule, offers, limits, allowed, promise, choice, axis } = state;
  const limited = costLimits(rule, limits).map((one) => one.axis);
  const warnings = limited.flatMap((one) => state.unknownCosts[one]);
  const add = (code, message) => warnings.push({ code, message });
  if (promise && !limited.includes(axis) && allowed.some((index) => rule.costs[axis][index] === null)) {
    add("unknown-cost", `Options that have no figure in ${axis === "usd" ? "dollars" : axis} are taken to be dearest.`);
  }
  if (limits.min_score > 0 && limits.min_score <= 1) add("assumption", `The least score is in percent, so this asks for ${limits.min_score}%.`);
  if (limited.length && !promise && allowed.length === offers.length) {
    add("limit-not-reached", "Every option is within the limit. To learn whether spending more would help, measure larger budgets or more samples.");
  }
  if (choice === null) return warnings;
  const { low } = offers[choice];
  if (low !== null && low < limits.min_score && !promise.made) add("may-fall-short", `The score may be as low as ${low.toFixed(1)}%, short of ${limits.min_score}%.`);
  warnings.push(...offers[choice].warnings, ...[choice, ...Object.values(state.ladder)].flatMap((index) => offers[index].price_warnings));
  return [...new Map(warnings.map((one) => [one.message, one])).values()];
}
