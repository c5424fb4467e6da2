// The top of the page: the headline, the verdicts, what went unobserved, and memory over time.

const VERDICTS = {
  leak: "Never released",
  misuse: "A release that failed",
  growing: "Held, and rising",
  doubt: "A peak or unsure rise",
  upstream: "Not yours to fix",
  harmless: "A known pattern",
  held: "Not seen to grow",
};
const BLAMING = ["leak", "misuse", "growing"];
const OUTCOME_TONES = { clear: "harmless", doubt: "doubt", fault: "leak" };
const SHOWN_REMARKS = 8;
const SHOWN_FAILURES = 2;

const mainProcess = run.processes.find((process) => process.isMain);

function showHeadline() {
  document.title = visible(`culeak: ${run.headline}`);
  fill(byId("headline"), run.headline).className = OUTCOME_TONES[run.outcome];
  const gpus = [...new Set(mainProcess?.gpus)];
  const facts = [
    mainProcess?.command.join(" "),
    gpus.join(", "),
    mainProcess?.driver && `driver ${mainProcess.driver}`,
    run.suppressed && `${plural(run.suppressed, "finding")} suppressed`,
  ];
  fill(byId("facts"), facts.filter(Boolean).join("  ·  "));
  fill(document.querySelector("footer"), `Made by culeak ${run.version}`);
}

function describeSizes(group) {
  const [gpu, host, pool, handles] = ["gpu", "host", "pool", "handle"].map((where) =>
    group.reduce((sum, finding) => sum + amountIn(finding, where), 0));
  const sizes = [gpu && `${formatBytes(gpu)} GPU`, host && `${formatBytes(host)} host`,
    pool && `${formatBytes(pool)} pooled`, handles && plural(handles, "handle")];
  return sizes.filter(Boolean).slice(0, 2).map((size) => span("size", size));
}

// As in the headline, an entry counts once, and a shell's or a helper program's findings not at all.
function showVerdicts() {
  const nameOf = (verdict, count) => (count !== 1 && ["leak", "misuse", "doubt"].includes(verdict) ? `${verdict}s` : verdict);
  fill(byId("verdicts"), Object.entries(VERDICTS).map(([verdict, meaning]) => {
    const group = allRows.filter((row) => row.group === verdict && !row.isAside);
    return html("button", { type: "button", class: group.length ? verdict : "none", value: verdict,
      "aria-pressed": false },
    span("count", formatCount(group.length), " ", span("name", nameOf(verdict, group.length))),
    span("faint", meaning), describeSizes(group.flatMap((row) => row.sites)));
  }));
}

const processName = (process) =>
  `${process.rank >= 0 ? `rank ${process.rank}, ` : ""}pid ${process.pid}: ` +
  `${(process.command[0] ?? "").split("/").at(-1)} (${process.ending})`;

function outOfMemoryAlert(process) {
  const { title, stack, holders, advice } = process.outOfMemory;
  const from = (frames, word) => (frames.length ? `, ${word} ${describePlace(mainPlace(frames))}` : "");
  return html("div", { class: "alert leak" },
    html("b", {}, "Out of memory: "), title, from(stack, "in"),
    run.processes.length > 1 && ` (${processName(process)})`,
    html("ul", {}, holders.map((holder) =>
      html("li", {}, `${formatBytes(holder.bytes)}: ${holder.title}${from(holder.stack, "from")}`))),
    advice.map((sentence) => html("p", {}, sentence)));
}

function withRestFolded(nodes, shown) {
  return [nodes.slice(0, shown), nodes.length > shown &&
    html("details", {}, html("summary", {}, `${formatCount(nodes.length - shown)} more`), nodes.slice(shown))];
}

function showAlerts() {
  const remarks = (texts, className, title) => texts.length && html("div", { class: `alert ${className}` },
    html("b", {}, title), withRestFolded(texts.map((text) => html("p", {}, text)), SHOWN_REMARKS));
  fill(byId("alerts"),
    remarks(run.gaps, "growing", "The check is incomplete, so a leak may be missing"),
    remarks(run.limits, "doubt", "Something may be missed"),
    withRestFolded(run.processes.filter((process) => process.outOfMemory).map(outOfMemoryAlert), SHOWN_FAILURES),
    remarks(run.notes, "held", "Notes"));
}

// What no sample tells apart is "the rest". A block that was never written to is not resident.
function hostLayers(samples) {
  const files = (sample) => Math.min(sample.files, sample.resident);
  const blocks = (sample) => Math.max(0, Math.min(sample.blocks, sample.resident - files(sample)));
  return [
    layerOf(samples, "files and shared memory", 3, files),
    layerOf(samples, "blocks in use", 2, blocks),
    layerOf(samples, "the rest", 8, (sample) => sample.resident - files(sample) - blocks(sample)),
  ];
}

// The parts are numbered as in model/books.h. The driver's own go at the bottom, since they change least.
function gpuLayers(samples) {
  const order = [3, 5, 6, 7, 9, 4, 2, 0, 1, 8, 10];
  return order.map((part) => layerOf(samples, run.gpuParts[part], part, (sample) => sample.gpu[part]));
}

const layerOf = (samples, label, tone, figure) =>
  ({ label, className: `layer-${tone}`, points: samples.map((sample) => [sample.seconds, figure(sample)]) });

// Unless the worst entry is of the host's memory, a program that has a GPU is here for that.
function isGpuFirst() {
  const worst = allRows[0]?.isEntry && allRows[0].sites[0];
  return Boolean(mainProcess?.usesCuda) && !(worst && run.kindPlaces[worst.kind] === "host" && !amountIn(worst, "gpu"));
}

function drawMemory(process, cycle) {
  const samples = process.timeline;
  const times = [process.start, ...samples.map((sample) => sample.seconds), ...(cycle?.seconds ?? [])];
  const outOfMemory = process.outOfMemory?.seconds;
  const chart = (title, layers, label, figure) => {
    const points = samples.map((sample) => [sample.seconds, figure(sample)]).filter((point) => point[1] >= 0);
    return lineChart({
      title, height: 190, cycles: cycle?.seconds, outOfMemory,
      layers: layers.filter((layer) => layer.points.some((point) => point[1] > 0)),
      series: points.length ? [{ label, className: "measured", points }] : [],
      from: Math.min(...times), to: Math.max(...times, outOfMemory ?? 0),
    });
  };
  const gpuChart = process.usesCuda && chart("GPU", gpuLayers(samples), "NVML", (sample) => sample.nvml);
  if (gpuChart && process.gpuProblem) gpuChart.append(html("p", { class: "faint" }, `Only allocations are told apart: ${process.gpuProblem}.`));
  const hostChart = chart("Host", hostLayers(samples.filter((sample) => sample.resident >= 0)), "resident", (sample) => sample.resident);
  const [inUse, reserved] = [(sample) => sample.gpu[0], (sample) => sample.gpu[0] + sample.gpu[1]];
  const poolChart = samples.some(inUse) && chart("The framework's pool", [layerOf(samples, "in use", 0, inUse)], "reserved", reserved);
  fill(byId("charts"), isGpuFirst() ? [gpuChart, poolChart, hostChart] : [hostChart, gpuChart, poolChart]);
  showHolders(process);
}

function showMemory() {
  const sampled = run.processes.filter((process) => process.timeline.length);
  const [processes, cycles] = [byId("process"), byId("cycle")];
  if (!sampled.length) {
    processes.parentElement.hidden = cycles.parentElement.hidden = true;
    fill(byId("charts"), span("faint", "There are no samples: the run was too short, or is known only from a log."));
    showHolders(mainProcess);
    return;
  }
  setChoices(processes, sampled.map((process, i) => [i, processName(process)]));
  processes.value = Math.max(0, sampled.indexOf(mainProcess));
  processes.parentElement.hidden = sampled.length < 2;
  cycles.onchange = () => drawMemory(sampled[processes.value], sampled[processes.value].cycles[cycles.value]);
  processes.onchange = () => {
    const choices = sampled[processes.value].cycles;
    setChoices(cycles, choices.map((cycle, i) => [i, `${formatCount(cycle.count)} × ${cycle.name}`]));
    cycles.parentElement.hidden = !choices.length;
    const counts = choices.map((cycle) => cycle.count);
    cycles.value = counts.indexOf(Math.max(...counts));
    cycles.onchange();
  };
  processes.onchange();
}
