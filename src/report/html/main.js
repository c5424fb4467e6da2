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
  const inFinding = (finding) => {
    const { id, verdict, title, kind, state, module, call, known, trigger, sentences, stack } = finding;
    finding.text ??= searchable([id, verdict, title, kind, state, module, call, known, trigger, ...sentences]);
    return finding.text.includes(word) || stack.some((number) => inPlace[number]);
  };
  // An entry's sentences name some of its sites, so its own text counts only for a word that no site has.
  const wholeRows = new Set(allRows.filter((row) => row.isEntry &&
    (row.text ??= searchable([row.id, row.label, row.title, ...row.sentences])).includes(word) &&
    !row.sites.some(inFinding)));
  return (finding, row) => wholeRows.has(row) || inFinding(finding);
}

function chosenRows() {
  const tests = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean).map(wordMatcher);
  const groups = pressedVerdicts().map((button) => button.value);
  if (groups.length) tests.push((_, row) => groups.includes(row.group));
  for (const [name, valuesOf] of Object.entries(FILTERS)) {
    const wanted = byId(name).value;
    if (wanted) tests.push((finding) => valuesOf(finding).some((value) => String(value) === wanted));
  }
  return allRows
    .map((row) => ({ row, matches: row.sites.filter((site) => tests.every((test) => test(site, row))) }))
    .filter(({ matches }) => matches.length);
}

const matchesIn = (rows) => rows.flatMap(({ matches }) => matches);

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
  const rows = chosenRows();
  const chosen = matchesIn(rows);
  const has = (finding) => (measure) => amountIn(finding, measure) > 0;
  // The graph would be empty in the present measure, so take the one of the worst finding.
  if (!chosen.some((finding) => has(finding)(byId("measure").value))) {
    const worst = chosen.find((finding) => Object.keys(MEASURES).some(has(finding)));
    byId("measure").value = worst ? Object.keys(MEASURES).find(has(worst)) : "host";
  }
  const bytesOf = (finding) => amountIn(finding, "gpu") + amountIn(finding, "host") + amountIn(finding, "pool");
  const size = ({ row }) => (row.bytes ??= row.sites.reduce((sum, site) => sum + bytesOf(site), 0));
  showRows(byId("order").value ? rows.toSorted((a, b) => size(b) - size(a)) : rows);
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
  byId("measure").value = isGpuFirst() && !entries.length ? "gpu" : "";
  byId("measure").onchange = () => showFlame(matchesIn(chosenRows()));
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

setUpTheme();
showHeadline();
showVerdicts();
showAlerts();
showMemory();
setUpFilters();
setUpFlame();
refresh();
