// The first screen: its controls, and the headline, cards, marks and commands that follow from them.
const RUNG_NAMES = { best: "Best", value: "Best value", cheap: "Cheap" };
const SLIDER_STEPS = 100;

// The number is the limit, and its slider only a way to set it. One end of the slider is no limit.
function connect(number, slider) {
  const [least, most] = [+slider.dataset.least, +slider.dataset.most];
  const isCost = "cost" in slider.dataset;
  const off = isCost ? SLIDER_STEPS + 1 : -1;
  slider.addEventListener("input", () => {
    const share = slider.value / SLIDER_STEPS;
    // A little over the cost itself, so that rounding does not shut out the cheapest or the dearest option.
    const value = isCost ? 1.006 * least * (most / least) ** share : least + (most - least) * share;
    number.value = +slider.value === off ? "" : +value.toPrecision(3);
    slider.dataset.gave = number.value;
  });
  follow([number], () => {
    // A placeholder that is a number is the default, and the slider rests there.
    const value = parseFloat(number.value || number.placeholder);
    const share = isCost ? Math.log(value / least / 1.006) / Math.log(most / least) : (value - least) / (most - least);
    if (slider.dataset.gave !== number.value) slider.value = Number.isNaN(value) ? off : SLIDER_STEPS * Math.min(Math.max(share || 0, 0), 1);
    delete slider.dataset.gave;
    slider.ariaValueText = number.value || "not set";
  });
}

// Sentences mark commands with backticks.
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? make("code", {}, part) : part));

// The option that the screen is about, and the word for it. `marked_option` in choice_figures.py is its twin.
function markedOption(state) {
  const { rule, limits, choice, promise } = state;
  if (choice !== null) return [promise?.made === false ? "Likeliest" : "Choice", choice];
  if (state.allowed.length) return ["Nearest", promise.likeliest];
  const caps = costLimits(rule, limits);
  const known = [...rule.model.keys()].filter((index) => !limits.without.includes(rule.model[index]) && caps.every(({ costs }) => costs[index] !== null));
  const excess = (index) => Math.max(...caps.map(({ costs, limit }) => costs[index] / limit));
  return ["Nearest", known.sort((a, b) => excess(a) - excess(b) || rule.score[b] - rule.score[a])[0] ?? null];
}

// Where nothing fits: the changes to the controls that would let the nearest option in, and what to call each.
function easings(state, nearest) {
  const { rule, limits } = state;
  if (!state.allowed.length) {
    return costLimits(rule, limits)
      .filter(({ costs, limit }) => costs[nearest] > limit * (1 + rule.rounding))
      .map(({ name, words, costs }) => {
        const step = 10 ** (Math.floor(Math.log10(costs[nearest])) - 2);
        const value = +(Math.ceil(costs[nearest] / step) * step).toPrecision(4);
        return { name, value, words: `Raise the limit to ${amountWords(words, value)}` };
      });
  }
  const found = [];
  const choiceUnder = (changes) => decide(rule, { ...limits, ...changes }).choice;
  for (const { name, words, limit } of costLimits(rule, limits)) {
    if (choiceUnder({ [name]: undefined }) !== null) found.push({ name, value: "", words: `Drop the limit of ${amountWords(words, limit)}` });
  }
  const score = Math.floor(rule.worst[nearest]);
  if (score < limits.min_score) found.push({ name: "min_score", value: score, words: `Lower the least score to ${score}%` });
  const loss = Math.ceil(rule.best[limits.against] - rule.worst[nearest]);
  if (loss > state.goal.within) found.push({ name: "within", value: loss, words: `Allow a loss of ${pointWords(loss)}` });
  return found;
}

function card(offer, heading, number, facts = []) {
  const top = make("p", { className: "top" }, make("span", { className: "badge" }, number), make("span", { className: "rung" }, heading));
  top.append(make("strong", { className: "score" }, offer.score_text));
  const name = make("p", {}, make("b", { className: "model" }, offer.name), " ", make("span", { className: "setting" }, offer.setting));
  const rows = facts.map(({ label, text, is_code, nodes }) => {
    const body = nodes ?? (is_code ? [make("code", {}, text)] : prose(text));
    return make("div", { className: `fact-${label.toLowerCase()}` }, make("dt", {}, label), make("dd", {}, ...body));
  });
  return make("li", { className: "offer" }, top, name, make("p", { className: "cost" }, offer.cost), make("dl", {}, ...rows));
}

function markedFacts(state, index, answer) {
  const { offers, choice, goal } = state;
  const [expected, ...deployment] = offers[index].facts;
  const question = !state.isRouted && openQuestion(state);
  const unsure = question ? [{ label: "Unsure", text: question }] : [];
  if (choice === null) {
    const buttons = easings(state, index).map(({ name, value, words }) => {
      const onclick = () => {
        answer.querySelector(`[name=${name}]`).value = value;
        changed();
      };
      return make("button", { type: "button", onclick }, words);
    });
    return [...(buttons.length ? [{ label: "Ease", nodes: buttons }] : []), expected, ...unsure];
  }
  const facts = [expected];
  if (state.measure === "agreement") facts.push({ label: "Agrees", text: agreementWords(state, index) });
  const baseline = offers[goal.against];
  if (baseline && goal.against !== index) facts.push({ label: "Today", text: `${baseline.words} scored ${baseline.score_text}, at ${baseline.cost}.` });
  facts.push(...meanWords(state, index).map((text) => ({ label: "Limit", text })));
  return [...facts, ...unsure, ...deployment];
}

function flagWords({ offers, limits, isRouted, routed }) {
  const { against, without, ...numbers } = limits;
  const flags = Object.entries(numbers).map(([name, value]) => [name.replaceAll("_", "-"), `${value}`]);
  if (against !== undefined) flags.push(["against", offers[against].against]);
  flags.push(...without.map((model) => ["without", model]));
  if (isRouted) flags.push(["by", routed.by]);
  return flags.map(([name, value]) => ` --${name} ${quoted(value)}`).join("");
}

// `pointed` is a model whose name the reader points at. `_callouts` in choice_figures.py is the twin of the rest.
function calloutsOf(state, role, marked, pointed) {
  const { rule, offers, goal } = state;
  const callout = (kind, text, index) => ({ kind, text, x: rule.costs[rule.axis][index] || null, y: offers[index].score });
  const callouts = Object.values(state.ladder).map((index, place) => callout("rung", `${place + 1}`, index)).filter(({ x }) => x);
  if (marked !== null) callouts.push(callout("choice", `${role}: ${offers[marked].label}`, marked));
  if (pointed) {
    const best = highest([...offers.keys()].filter((index) => rule.model[index] === pointed), (index) => rule.score[index]);
    callouts.push(callout("other", offers[best].label, best));
  } else if (goal.against !== undefined && goal.against !== marked) callouts.push(callout("other", `Today: ${offers[goal.against].label}`, goal.against));
  else if (offers[marked]?.stop) callouts.push(offers[marked].stop);
  return callouts;
}

function startAnswer(answer, data) {
  const numbers = all(".steering input[type=number]", answer);
  const today = answer.querySelector("[name=against]");
  const models = all(".models input", answer);
  const inputs = [...numbers, today, ...models];
  const figure = answer.querySelector(".opening figure");
  let mark;

  function currentState() {
    const given = numbers.filter((number) => number.value !== "" && number.validity.valid);
    const limits = Object.fromEntries(given.map((number) => [number.name, +number.value]));
    limits.without = models.filter((box) => !box.checked).map((box) => box.value);
    if (today.value) limits.against = data.offers.findIndex((offer) => offer.against === today.value);
    const state = { ...data, limits, noModel: models.length && limits.without.length === models.length, ...decide(data.rule, limits) };
    // The answer for each group is worked out only for the flags that the report was made with.
    state.isRouted = data.routed !== null && inputs.every(isUntouched);
    if (state.isRouted) Object.assign(state, { choice: data.routed.choice, promise: state.promise && { ...state.promise, made: data.routed.made } });
    return state;
  }

  answer.querySelector("[name=confidence]").placeholder = data.rule.defaultConfidence;
  for (const number of numbers) connect(number, number.parentElement.querySelector("[type=range]"));
  follow(inputs, () => {
    const state = currentState();
    const { offers, limits } = state;
    const [role, marked] = markedOption(state);
    const rungs = Object.entries(state.ladder);
    const rungCards = rungs.map(([name, index], place) => {
      const item = card(offers[index], RUNG_NAMES[name], place + 1);
      if (index === marked) item.querySelector(".rung").after(make("span", { className: "flag" }, role));
      return item;
    });
    const heading = state.isRouted ? `${role}, as one setting for all` : role;
    const warnings = warningsOf(state).map(({ code, message }) => make("li", {}, make("b", {}, code), " ", ...prose(message)));
    answer.querySelector("h1").textContent = state.isRouted ? data.routed.headline : headline(state);
    answer.querySelector(".chosen").replaceChildren(...(marked === null ? [] : [card(offers[marked], heading, "", markedFacts(state, marked, answer))]));
    answer.querySelector(".chosen").dataset.role = role;
    answer.querySelector(".warnings.following").replaceChildren(...warnings);
    answer.querySelector(".ladder").replaceChildren(...rungCards);
    answer.querySelector("[name=within]").placeholder = today.value ? data.rule.defaultWithin : "any";
    answer.querySelector(".models summary span").textContent = `${models.length - limits.without.length} of ${models.length} count`;
    answer.querySelector(".assumptions").hidden = !inputs.every(isUntouched);
    for (const place of all(".opening .flags", answer)) place.textContent = flagWords(state);
    const title = marked === null ? `Nothing fits on ${answer.dataset.benchmark}` : `${role}: ${offers[marked].finding}`;
    mark = (pointed) => figureChanges.set(figure, { callouts: calloutsOf(state, role, marked, pointed), without: limits.without, title });
    mark();
  });

  // Not every model's name has room in the chart, so the list of models points each out.
  for (const box of models) {
    const point = (model) => () => {
      mark(model);
      drawShown();
    };
    box.parentElement.onpointerenter = box.onfocus = point(box.value);
    box.parentElement.onpointerleave = box.onblur = point(null);
  }
  for (const button of all(".models button", answer)) {
    button.onclick = () => {
      for (const box of models) box.checked = button.value === "all";
      changed();
    };
  }
}

const answersStarted = Promise.all(
  all(".answer:has(> script)").map(async (answer) => startAnswer(answer, JSON.parse(await unpack(answer)))),
);
addEventListener("pageshow", () => answersStarted.then(readLink));
