// The list of findings. Rows are made a page at a time, and a row's details when it is opened.

const LIST = { leastRows: 6, mostRows: 20, laterRows: 200, shownShares: 64, shortestFold: 3 };

function frameRow(place) {
  return html("li", { class: place.isUsers ? "users" : "faint" },
    span("name", place.name ?? "(no symbol)", place.language && span("tag", place.language)),
    html("span", { class: "where", title: place.file ?? place.module ?? "" }, place.where),
    place.source && html("code", {}, place.source));
}

// Other people's frames are folded, except the first and the one that the user called.
function stackList(stack, call) {
  const frames = stack.map((number) => places[number]);
  const hasUsers = frames.some((place) => place.isUsers);
  const isShown = (place, i) => place.isUsers || i === 0 || (hasUsers ? frames[i + 1]?.isUsers : i < 10);
  const rows = [];
  for (let i = 0; i < frames.length; ) {
    let end = i;
    while (end < frames.length && !isShown(frames[end], end)) end++;
    const group = frames.slice(i, end - i >= LIST.shortestFold ? end : i + 1);
    rows.push(group.length > 1 ? foldedFrames(group) : frameRow(group[0]));
    i += group.length;
  }
  return html("ol", { class: "stack" }, call && html("li", { class: "faint" }, span("name", call)), rows);
}

function foldedFrames(frames) {
  const modules = [...new Set(frames.map((place) => place.module ?? place.language).filter(Boolean))];
  const names = modules.slice(0, 3).join(", ") + (modules.length > 3 ? " and others" : "");
  return html("li", { class: "fold faint" }, html("details", {},
    html("summary", {}, `${frames.length} frames${names && ` in ${names}`}`), html("ol", {}, frames.map(frameRow))));
}

const isCounted = (finding) => run.kindPlaces[finding.kind] === "handle";
const curveOf = (finding) => finding.curve.map(([seconds, bytes, count]) => [seconds, isCounted(finding) ? count : bytes]);

function growthChart(finding) {
  const points = curveOf(finding);
  if (!points.length) {
    return !finding.isFailedRelease && html("p", { class: "faint" }, `Growth: ${finding.trend}. No curve was recorded.`);
  }
  const process = run.processes.findLast(({ pid }) => pid === finding.shares[0]?.[0]);
  const from = Math.min(points[0][0], process?.start ?? 0);
  const to = Math.max(points.at(-1)[0], process ? process.start + process.seconds : 0);
  // Only changes are recorded. When the rest was released is not.
  const hasEnded = ["released", "reclaimed"].includes(finding.state) || run.isDiff;
  const line = [[points[0][0], 0], ...points, ...(hasEnded ? [] : [[to, points.at(-1)[1]]])];
  return lineChart({
    title: `Growth: ${finding.trend}`, from, to, height: 150, isCount: isCounted(finding),
    series: [{ label: finding.shares.length > 1 ? "in one process" : "held", className: finding.verdict,
      points: line, isStepped: true }],
    outOfMemory: process?.outOfMemory?.seconds,
  });
}

function describeShares(finding) {
  const shares = finding.shares.slice(0, LIST.shownShares).map(([pid, rank, bytes, count]) =>
    (rank >= 0 ? `rank ${rank}` : `pid ${pid}`) +
    (finding.shares.length > 1 ? ` (${bytes ? formatBytes(bytes) : formatCount(count)})` : ""));
  const more = finding.shares.length - shares.length;
  return shares.length && `In ${shares.join(", ")}${more ? ` and ${formatCount(more)} more` : ""}.`;
}

function findingDetails(finding) {
  const otherStack = (title, stack) => stack?.length && [html("p", {}, title), stackList(stack)];
  const tags = [finding.kind, finding.state, `owner: ${finding.owner}`, finding.module, finding.known,
    finding.device !== undefined && `GPU ${finding.device}`, `id ${finding.id}`];
  return html("div", { class: "details" },
    html("div", {},
      finding.sentences.map((sentence) => html("p", {}, sentence)),
      finding.summedSites
        ? html("p", { class: "faint" }, `The sum of ${plural(finding.summedSites, "site")}; --all lists them.`)
        : stackList(finding.stack, finding.call),
      otherStack("First released at", finding.firstReleasedAt),
      otherStack("Allocated at", finding.allocatedAt),
      finding.heldBy && html("p", { class: "faint" }, `Held by: ${finding.heldBy.join(" → ")}`),
      run.processes.length > 1 && html("p", { class: "faint" }, describeShares(finding)),
      html("p", { class: "tags" }, tags.filter(Boolean).map((tag) => span("tag", tag)))),
    growthChart(finding));
}

// The user's line would seem to blame them for what is someone else's.
function originOf(finding) {
  const place = mainPlace(finding.stack);
  if (place && (finding.owner === "program" || isBlamed(finding) || finding.kind === "tensor")) {
    return [place.name && span("name", place.name), span("where", place.where)];
  }
  return [span("where", finding.module ?? "generated code"), span("name", finding.known ?? finding.trigger)];
}

function findingRow(finding, isOpen) {
  const row = html("details", { class: `finding ${finding.verdict}` }, html("summary", {},
    span("badge", finding.verdict),
    span("title", finding.title, finding.isAside && span("tag", "in a helper process")),
    span("origin faint", originOf(finding)), sparkline(curveOf(finding))));
  const complete = () => row.childElementCount > 1 || row.append(findingDetails(finding));
  row.addEventListener("toggle", complete);
  if ((row.open = isOpen)) complete();
  return row;
}

// Besides what is blamed or upstream, what the program itself left open is worth a look.
function isNotable(finding) {
  if (finding.isAside || finding.verdict === "harmless") return false;
  if (finding.verdict !== "held") return true;
  const isQuiet = finding.state === "released" || (finding.state === "reachable" && run.kindPlaces[finding.kind] === "host");
  return run.isDiff || (finding.owner === "program" && !isQuiet);
}

function showFindings(chosen) {
  const [list, more] = [byId("list"), byId("more")];
  const addPage = (size) => {
    const from = list.childElementCount;
    const isOpen = (finding, i) => chosen.length === 1 || (from + i === 0 && isBlamed(finding));
    const rows = chosen.slice(from, from + size).map((finding, i) => findingRow(finding, isOpen(finding, i)));
    list.append(...rows);
    const left = chosen.length - list.childElementCount;
    more.hidden = !left;
    fill(more, `Show ${formatCount(Math.min(left, LIST.laterRows))} more`);
    return rows;
  };
  fill(list);
  const notable = chosen.filter(isNotable).length;
  const isQuiet = notable < chosen.length && chosen.length > LIST.mostRows;
  addPage(isQuiet ? Math.min(LIST.mostRows, Math.max(LIST.leastRows, notable)) : LIST.mostRows);
  more.onclick = () => addPage(LIST.laterRows)[0].firstChild.focus();
  const total = formatCount(findings.length);
  fill(byId("shown"), chosen.length === findings.length ? total : `${formatCount(chosen.length)} of ${total}`);
}
