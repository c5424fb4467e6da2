// The growth curve of a row: the sum of its sites' curves.

const MOST_CURVE_STEPS = 500;

const isCounted = (finding) => run.kindPlaces[finding.kind] === "handle";

// Handles and bytes can't be added, so the first site that has a curve decides which are drawn.
function drawnSites(sites) {
  const recorded = sites.filter((site) => site.curve.length);
  return recorded.filter((site) => isCounted(site) === isCounted(recorded[0]));
}

// The lost and the reachable part of one stack are two findings, and each carries the history of both.
// A curve of one point is the finding's own amount.
function distinctCurves(sites) {
  const keyOf = (site) => (site.curve.length > 1 ? `${site.kind} ${site.stack} ${site.curve}` : site);
  return [...new Map(sites.map((site) => [keyOf(site), site.curve])).values()];
}

// Thousands of sites may each add a step. The highest of each short stretch and the last are enough to draw.
function thinned(points) {
  const stride = Math.ceil(points.length / MOST_CURVE_STEPS);
  if (stride < 2) return points;
  const kept = [];
  for (let i = 0; i < points.length; i += stride) {
    kept.push(points.slice(i, i + stride).reduce((highest, point) => (point[1] > highest[1] ? point : highest)));
  }
  return kept.at(-1) === points.at(-1) ? kept : [...kept, points.at(-1)];
}

// Curves record only changes, each at its own times, so the changes are what is added up.
function summedCurve(sites) {
  const drawn = drawnSites(sites);
  const column = drawn.some(isCounted) ? 2 : 1;
  const changes = new Map();
  for (const curve of distinctCurves(drawn)) {
    curve.forEach((point, i) =>
      changes.set(point[0], (changes.get(point[0]) ?? 0) + point[column] - (curve[i - 1]?.[column] ?? 0)));
  }
  let level = 0;
  return thinned([...changes].sort((a, b) => a[0] - b[0]).map(([seconds, change]) => [seconds, (level += change)]));
}

function growthChart({ sites, group }) {
  const [lead, drawn, points] = [sites[0], drawnSites(sites), summedCurve(sites)];
  if (!points.length) {
    return !lead.isFailedRelease && html("p", { class: "faint" }, `Growth: ${lead.trend}. No curve was recorded.`);
  }
  const process = run.processes.findLast(({ pid }) => pid === drawn[0].shares[0]?.[0]);
  const from = Math.min(points[0][0], process?.start ?? 0);
  const to = Math.max(points.at(-1)[0], process ? process.start + process.seconds : 0);
  // When the rest was released is not recorded.
  const hasEnded = run.isDiff || drawn.every((site) => ["released", "reclaimed"].includes(site.state));
  const line = [[points[0][0], 0], ...points, ...(hasEnded ? [] : [[to, points.at(-1)[1]]])];
  const label = drawn.some((site) => site.shares.length > 1) ? "in one process" : "held";
  const part = drawn.length < sites.length ? `, for ${formatCount(drawn.length)} of ${plural(sites.length, "site")}` : "";
  return lineChart({
    title: `Growth: ${lead.trend}${part}`, from, to, height: 150, isCount: isCounted(drawn[0]),
    series: [{ label, className: group, points: line, isStepped: true }],
    outOfMemory: process?.outOfMemory?.seconds,
  });
}
