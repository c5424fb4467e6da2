// The search and the filters, which choose the findings for both the list and the flame graph.

const FILTERS = {
  owner: (finding) => [finding.owner],
  kind: (finding) => [finding, ...finding.includes].map((part) => part.kind),
  device: (finding) => [finding, ...finding.includes].map((part) => part.device).filter((device) => device >= 0),
  rank: (finding) => finding.shares.map((share) => share[1]).filter((rank) => rank >= 0),
};

const flame = new FlameGraph(byId("flame"), byId("flame-status"), byId("unzoom"));
const pressedVerdicts = () => [...byId("verdicts").querySelectorAll("[aria-pressed=true]")];
const searchable = (texts) => texts.filter(Boolean).join("\n").toLowerCase();

// Each frame is searched once, however many stacks share it.
function wordMatcher(word) {
  const inPlace = places.map((place) =>
    (place.text ??= searchable([place.name, place.where, place.file, place.module, place.source])).includes(word));
  return (finding) => {
    const { id, verdict, title, kind, state, module, call, known, trigger, sentences, stack } = finding;
    finding.text ??= searchable([id, verdict, title, kind, state, module, call, known, trigger, ...sentences]);
    return finding.text.includes(word) || stack.some((number) => inPlace[number]);
  };
}

function chosenFindings() {
  const tests = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean).map(wordMatcher);
  const verdicts = pressedVerdicts().map((button) => button.value);
  if (verdicts.length) tests.push((finding) => verdicts.includes(finding.verdict));
  for (const [name, valuesOf] of Object.entries(FILTERS)) {
    const wanted = byId(name).value;
    if (wanted) tests.push((finding) => valuesOf(finding).some((value) => String(value) === wanted));
  }
  return findings.filter((finding) => tests.every((test) => test(finding)));
}

// The part of a merged finding that is one rank's.
function rankFraction(finding, rank) {
  if (rank === "") return 1;
  const column = finding.bytes ? 2 : 3;
  const sum = (shares) => shares.reduce((total, share) => total + share[column], 0);
  return sum(finding.shares.filter((share) => share[1] === Number(rank))) / (sum(finding.shares) || 1);
}

function showFlame(chosen) {
  const [measure, rank] = [byId("measure").value, byId("rank").value];
  const items = chosen.map((finding) => ({ finding, value: amountIn(finding, measure) * rankFraction(finding, rank) }));
  flame.show(items.filter((item) => item.value > 0), measure);
}

function refresh() {
  const chosen = chosenFindings();
  const has = (finding) => (measure) => amountIn(finding, measure) > 0;
  // The graph would be empty in the present measure, so take the one of the worst finding.
  if (!chosen.some((finding) => has(finding)(byId("measure").value))) {
    const worst = chosen.find((finding) => Object.keys(MEASURES).some(has(finding)));
    byId("measure").value = worst ? Object.keys(MEASURES).find(has(worst)) : "host";
  }
  const size = (finding) => amountIn(finding, "gpu") + amountIn(finding, "host") + amountIn(finding, "pool");
  showFindings(byId("order").value ? chosen.toSorted((a, b) => size(b) - size(a)) : chosen);
  showFlame(chosen);
}

function setUpFilters() {
  for (const [name, valuesOf] of Object.entries(FILTERS)) {
    const values = [...new Set(findings.flatMap(valuesOf))];
    values.sort((a, b) => (typeof a === "number" ? a - b : a.localeCompare(b)));
    setChoices(byId(name), [["", "all"], ...values.map((value) => [value, value])]);
    byId(name).parentElement.hidden = !values.length;
    byId(name).onchange = refresh;
  }
  for (const button of byId("verdicts").children) {
    button.onclick = () => {
      button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
      refresh();
    };
  }
  byId("search").oninput = byId("order").onchange = refresh;
  byId("clear").onclick = () => {
    for (const name of ["search", ...Object.keys(FILTERS)]) byId(name).value = "";
    for (const button of pressedVerdicts()) button.setAttribute("aria-pressed", false);
    refresh();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    byId("search").focus();
  });
}

function setUpFlame() {
  setChoices(byId("measure"), Object.entries(MEASURES));
  byId("measure").value = "";
  byId("measure").onchange = () => showFlame(chosenFindings());
  fill(byId("owners"), ["program", "library", "nvidia", "runtime"].map((owner) => span(`key ${owner}`, owner)));
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const use = (isDark) => {
    document.documentElement.className = isDark ? "dark" : "";
    fill(byId("theme"), isDark ? "Light" : "Dark").onclick = () => use(!isDark);
  };
  system.onchange = () => use(system.matches);
  use(system.matches);
}

findings.sort((a, b) => isNotable(b) - isNotable(a));
setUpTheme();
showHeadline();
showVerdicts();
showAlerts();
showMemory();
setUpFilters();
setUpFlame();
refresh();
