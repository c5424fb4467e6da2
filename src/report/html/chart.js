// Charts over time: lines, and layers that lie on top of each other.

const CHART = { left: 62, right: 14, top: 16, bottom: 22 };

// Whole steps of about `wanted` each, in decimal or in binary units.
function tickStep(wanted, isBinary) {
  if (isBinary) return 2 ** Math.max(0, Math.ceil(Math.log2(wanted)));
  const power = 10 ** Math.floor(Math.log10(wanted));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= wanted);
}

function ticks(from, to, step) {
  const values = [];
  for (let i = Math.ceil(from / step); i * step <= to + step / 1e6; i++) values.push(i * step);
  return values;
}

// A stepped line holds each value until the next, for series that record only changes.
function pathThrough(points, x, y, isStepped) {
  const moves = points.map(([seconds, value], i) => {
    const [px, py] = [x(seconds).toFixed(1), y(value).toFixed(1)];
    return i === 0 ? `M${px} ${py}` : isStepped ? `H${px}V${py}` : `L${px} ${py}`;
  });
  return moves.join("");
}

function sparkline(points) {
  const picture = svg("svg", { class: "spark", viewBox: "0 0 80 20", "aria-hidden": true });
  if (points.length < 3) return picture;
  const [from, to] = [points[0][0], points.at(-1)[0]];
  const most = Math.max(1, ...points.map((point) => point[1]));
  const x = (seconds) => 1 + (78 * (seconds - from)) / (to - from || 1);
  return fill(picture, svg("path", { d: pathThrough(points, x, (value) => 19 - (18 * value) / most, true) }));
}

// Each layer's top edge. All have points at the same times.
function stacked(layers) {
  let below = null;
  return layers.map(({ className, points }) => {
    below = points.map(([seconds, value], i) => [seconds, value + (below?.[i][1] ?? 0)]);
    return { className, points: below };
  });
}

function drawPlot(picture, chart, width) {
  const { series, from, height, isCount } = chart;
  const to = Math.max(chart.to, from + 0.001);
  const tops = stacked(chart.layers ?? []);
  const most = Math.max(1, ...[...series, ...tops].flatMap((line) => line.points.map((point) => point[1])));
  const step = Math.max(1, tickStep(most / 4, !isCount));
  const top = Math.ceil(most / step) * step;
  const [right, bottom] = [width - CHART.right, height - CHART.bottom];
  const x = (seconds) => CHART.left + ((right - CHART.left) * (seconds - from)) / (to - from);
  const y = (value) => bottom - ((bottom - CHART.top) * value) / top;
  const upright = (seconds, className, y1) =>
    svg("line", { class: className, x1: x(seconds), x2: x(seconds), y1, y2: bottom });

  const grid = ticks(0, top, step).map((value) => [
    svg("line", { class: "grid", x1: CHART.left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: CHART.left - 6, y: y(value) + 4, "text-anchor": "end" },
      isCount ? formatCount(value) : formatBytes(value, 1024)),
  ]);
  const times = ticks(from, to, tickStep((to - from) / Math.max(2, width / 90))).map((seconds) =>
    svg("text", { x: x(seconds), y: height - 5, "text-anchor": "middle" }, formatSeconds(seconds)));
  const layers = tops.toReversed().map(({ className, points }) =>
    svg("path", { class: `layer ${className}`, d: `${pathThrough(points, x, y)}V${bottom}H${x(points[0][0])}Z` }));
  const lines = series.map(({ points, className, isStepped }) => {
    const d = pathThrough(points, x, y, isStepped);
    return svg("g", { class: className },
      !tops.length && svg("path", { class: "area", d: `${d}V${bottom}H${x(points[0][0])}Z` }),
      svg("path", { class: "line", d }),
      points.length === 1 && svg("circle", { cx: x(points[0][0]), cy: y(points[0][1]), r: 3 }));
  });
  const cycles = (chart.cycles ?? []).map((seconds) => upright(seconds, "cycle", bottom - 7));
  const failure = chart.outOfMemory !== undefined && [
    upright(chart.outOfMemory, "out-of-memory", CHART.top - 3),
    svg("text", { class: "out-of-memory", x: Math.max(x(chart.outOfMemory), 90), y: 10, "text-anchor": "end" },
      "out of memory"),
  ];
  const cursor = upright(from, "cursor", CHART.top);
  fill(picture, grid, times, layers, lines, cycles, failure, cursor);
  return { x, cursor };
}

// chart: {title, series: [{label, className, points, isStepped}], layers: likewise, from, to, height, isCount,
// cycles, outOfMemory}. Each series has a point. The legend reads out the values under the cursor.
function lineChart(chart) {
  const format = chart.isCount ? formatCount : formatBytes;
  const drawn = [...chart.series, ...(chart.layers ?? []).toReversed()];
  const times = [...new Set(drawn.flatMap((line) => line.points.map((point) => point[0])))];
  times.sort((a, b) => a - b);
  const legend = html("span", { class: "legend", "aria-live": "polite" });
  const picture = svg("svg", {
    class: "plot", height: chart.height, tabindex: 0, role: "img",
    "aria-label": `${chart.title} over time. Arrow keys read the values.`,
  });
  let plot = null;
  let chosen = null;

  function read(index) {
    chosen = index;
    const seconds = times[index];
    const entries = drawn.map(({ label, className, points }) => {
      const value = index === null
        ? Math.max(...points.map((point) => point[1]))
        : points.findLast((point) => point[0] <= seconds)?.[1];
      return span(`key ${className}`, `${label} `, html("b", {}, value === undefined ? "-" : format(value)));
    });
    fill(legend, span("faint", index === null ? "highest sample" : `at ${formatSeconds(seconds)}`), entries);
    picture.classList.toggle("reading", index !== null);
    if (index !== null) withAttributes(plot.cursor, { x1: plot.x(seconds), x2: plot.x(seconds) });
  }

  picture.addEventListener("pointermove", (event) => {
    const at = event.clientX - picture.getBoundingClientRect().left;
    const distances = times.map((seconds) => Math.abs(plot.x(seconds) - at));
    read(distances.indexOf(Math.min(...distances)));
  });
  picture.addEventListener("keydown", (event) => {
    const last = times.length - 1;
    const next = { ArrowLeft: (chosen ?? last + 1) - 1, ArrowRight: (chosen ?? -1) + 1, Home: 0, End: last };
    if (!(event.key in next)) return;
    event.preventDefault();
    read(Math.max(0, Math.min(last, next[event.key])));
  });
  for (const type of ["pointerleave", "blur"]) picture.addEventListener(type, () => read(null));
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width) plot = drawPlot(picture, chart, contentRect.width);
  }).observe(picture);
  read(null);
  return html("figure", {}, html("figcaption", {}, html("b", {}, chart.title), legend), picture);
}
