// The twin of `decide` in analysis/deployment/choosing.py, and of fitting/selection/rule.py, which explains the
// rule. A test holds the two to the same answers. `rule` is `choosing.rule_arrays`. `limits` lacks those that
// are not set, and its `against` is an option's index.
function decide(rule, limits) {
  const { score, expected, rounding } = rule;
  const axis = limits.max_usd_per_1k === undefined ? rule.axis : "usd";
  const caps = costLimits(rule, limits);
  const allowed = rule.order[axis].filter(
    (index) =>
      !limits.without?.includes(rule.model[index]) &&
      caps.every(({ costs, limit }) => costs[index] !== null && costs[index] <= limit * (1 + rounding)),
  );
  const goal = {
    minScore: limits.min_score,
    within: limits.within ?? (limits.against === undefined ? undefined : rule.defaultWithin),
    against: limits.against,
    confidence: limits.confidence ?? rule.defaultConfidence,
  };
  const asksForPromise = goal.minScore !== undefined || goal.within !== undefined;
  const frontier = [];
  for (const index of allowed) {
    if (!frontier.length || score[index] > score[frontier.at(-1)] + rounding) frontier.push(index);
  }
  if (!frontier.length) {
    const promise = { made: false, verdict: "fails", chance: null, keep: false, likeliest: null, likeliest_chance: null };
    return { axis, allowed, frontier, goal, ladder: {}, choice: null, promise: asksForPromise ? promise : null };
  }
  const ladder = ladderOf(rule, frontier, axis);
  const decision = { axis, allowed, frontier, goal, ladder, choice: ladder.best, promise: null };
  if (asksForPromise) return { ...decision, ...ruleOn(rule, allowed, goal) };
  if (caps.length) return decision;
  const bar = expected[highest(frontier, (index) => expected[index])] - rule.near - rounding;
  return { ...decision, choice: frontier.find((index) => expected[index] >= bar) };
}

// The limits on cost that are set, each with its value and the options' costs.
function costLimits(rule, limits) {
  const set = rule.costLimits.filter(({ name }) => limits[name] !== undefined);
  return set.map((one) => ({ ...one, limit: limits[one.name], costs: rule.costs[one.axis] }));
}

// The first of the items with the highest value.
function highest(items, valueOf) {
  return items.reduce((leader, item) => (valueOf(item) > valueOf(leader) ? item : leader));
}

function ladderOf(rule, frontier, axis) {
  const { score } = rule;
  const best = frontier.find((index) => score[index] >= score[frontier.at(-1)] - rule.negligible);
  const steps = frontier.slice(0, frontier.indexOf(best) + 1);
  const good = steps.filter((index) => score[index] >= rule.cheapShare * score[best]);
  const worth = (index) => score[index] - rule.doublingShare * score[best] * Math.log2(Math.max(rule.costs[axis][index], rule.rounding));
  const costed = good.filter((index) => rule.costs[axis][index] !== null);
  const value = costed.length ? highest(costed, worth) : best;
  const below = steps.slice(0, steps.indexOf(value)).filter((index) => score[index] > 0);
  const cheap = good[0] !== value || !below.length ? good[0] : below.at(-1);
  return { best, ...(value !== best && { value }), ...(cheap !== value && { cheap }) };
}

// `likeliest` is the likeliest option that is not promised: of all where none is, and else of the cheaper.
function ruleOn(rule, allowed, goal) {
  const claims = claimsOf(rule, allowed, goal);
  const place = claims.findIndex((claim) => claim.chance >= goal.confidence);
  const made = place >= 0;
  const unpromised = made ? claims.slice(0, place) : claims;
  const likeliest = !unpromised.length
    ? null
    : unpromised.some((claim) => claim.z > 0)
      ? highest(unpromised, (claim) => Math.round(claim.z * 1e4))
      : highest(unpromised, (claim) => rule.score[claim.option]);
  const claim = made ? claims[place] : likeliest;
  const hopeful = made ? [] : zScores(rule, allowed, goal, true);
  const shown = (one) => (one === null || (!rule.hasError[one.option] && Number.isFinite(one.z)) ? null : one.chance);
  return {
    choice: hopeful[claims.indexOf(claim)] < 0 ? null : claim.option,
    promise: {
      made,
      verdict: made ? "holds" : hopeful.every((z) => 100 * normalCdf(-z) > goal.confidence) ? "fails" : "undecided",
      chance: shown(claim),
      keep: made && claim.option === goal.against,
      likeliest: likeliest?.option ?? null,
      likeliest_chance: shown(likeliest),
    },
  };
}

function claimsOf(rule, allowed, goal) {
  const scores = zScores(rule, allowed, goal, false);
  const firstSure = scores.findIndex((z) => z >= rule.sureZ);
  const contends = scores.map((z, place) => z > 0 && (firstSure < 0 || place < firstSure));
  const nContenders = contends.filter(Boolean).length;
  const leader = goal.against === undefined && goal.minScore === undefined ? highest(allowed, (index) => rule.worst[index]) : null;
  return allowed.map((option, place) => {
    const nTests = Math.max((nContenders - contends[place]) / (option === leader ? 2 : 1), 1);
    return { option, nTests, z: scores[place], chance: 100 * normalCdf(scores[place]) ** nTests };
  });
}

function zScores(rule, options, goal, hopeful) {
  const rivals = goal.against === undefined ? options : [goal.against];
  const leader = highest(rivals, (index) => rule.best[index]);
  return options.map((option) => {
    let z = goal.minScore ? reachZ(rule, option, goal.minScore / 100, hopeful) : Infinity;
    if (goal.within === undefined) return z;
    if (rule.hasUnscoredRival && goal.against === undefined && !hopeful) z = Math.min(z, 0);
    const against = (rival) => (rival === option ? Infinity : pairZ(rule, option, rival, goal.within / 100, hopeful));
    const near = against(leader);
    return Math.min(z, near > 0 ? rivals.reduce((least, rival) => Math.min(least, against(rival)), near) : near);
  });
}

function pairZ(rule, option, rival, margin, hopeful) {
  const { worst, best, errors } = rule;
  const loss = (hopeful ? worst[rival] - best[option] : best[rival] - worst[option]) / 100;
  const spread = errors[option].reduce((sum, error, source) => sum + (error - errors[rival][source]) ** 2, 0) / 100 ** 2;
  const units = Math.min(rule.units[option], rule.units[rival]);
  const meanSquare = units * spread + loss ** 2 + (best[option] - worst[option] + best[rival] - worst[rival]) / 100;
  const wins = Math.max((meanSquare - loss) / 2, 0);
  const linear = (2 - loss) * margin - meanSquare;
  const least = margin * (1 - margin);
  return standardised(margin - loss, (Math.sqrt(linear ** 2 + 8 * wins * least) - linear) / 2 + least, units);
}

function reachZ(rule, option, bar, hopeful) {
  const units = rule.units[option];
  const score = (hopeful ? rule.best : rule.worst)[option] / 100;
  const squares = rule.errors[option].reduce((sum, error) => sum + error ** 2, 0);
  const spread = (units * squares) / 100 ** 2 + (rule.best[option] - rule.worst[option]) / 100;
  const [seen, atBar] = score >= bar ? [score, bar] : [1 - score, 1 - bar];
  return standardised(score - bar, ((spread + seen ** 2) * atBar) / Math.max(seen, 1e-12) - atBar ** 2, units);
}

function standardised(room, variance, units) {
  return (Math.round(room * 1e11) / 1e11) * Math.sqrt(units / Math.max(variance, 1e-12));
}

// By the series of the normal integral, which is exact to the last digits within these bounds.
function normalCdf(z) {
  if (Math.abs(z) > 8) return z > 0 ? 1 : 0;
  let sum = z;
  for (let term = z, odd = 3; Math.abs(term) > 1e-17 * Math.abs(sum); odd += 2) {
    term *= (z * z) / odd;
    sum += term;
  }
  return Math.min(Math.max(0.5 + (sum * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI), 0), 1);
}
