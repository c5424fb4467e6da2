// The list of entries and lone findings. Rows are made a page at a time, and a row's details when it is opened.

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

function describeShares(sites) {
  const byProcess = new Map();
  for (const [pid, rank, bytes, count] of sites.flatMap((site) => site.shares)) {
    const name = rank >= 0 ? `rank ${rank}` : `pid ${pid}`;
    const sum = byProcess.get(name) ?? { bytes: 0, count: 0 };
    byProcess.set(name, { bytes: sum.bytes + bytes, count: sum.count + count });
  }
  const shares = [...byProcess].slice(0, LIST.shownShares).map(([name, { bytes, count }]) =>
    name + (byProcess.size > 1 ? ` (${bytes ? formatBytes(bytes) : formatCount(count)})` : ""));
  const more = byProcess.size - shares.length;
  return shares.length && `In ${shares.join(", ")}${more ? ` and ${formatCount(more)} more` : ""}.`;
}

// A sum's stack is the one frame that its sites share, which says something only if it is the user's.
function stacksOf(finding) {
  const otherStack = (title, stack) => stack?.length && [html("p", {}, title), stackList(stack)];
  return [
    (!finding.summedSites || usersPlace(finding.stack)) && stackList(finding.stack, finding.call),
    finding.summedSites &&
      html("p", { class: "faint" }, `The sum of ${plural(finding.summedSites, "site")}; --all lists them.`),
    otherStack("First released at", finding.firstReleasedAt),
    otherStack("Allocated at", finding.allocatedAt),
  ];
}

function rowDetails(row) {
  const [lead] = row.sites;
  const tags = row.sites.flatMap((site) => [site.kind, site.state]);
  tags.push(`owner: ${lead.owner}`, lead.module, lead.known);
  const gpus = row.sites.map((site) => site.device !== undefined && `GPU ${site.device}`);
  return html("div", { class: "details" },
    html("div", {},
      row.sentences.map((sentence) => html("p", {}, sentence)),
      stacksOf(lead),
      lead.heldBy && html("p", { class: "faint" }, `Held by: ${lead.heldBy.join(" → ")}`),
      run.processes.length > 1 && html("p", { class: "faint" }, describeShares(row.sites)),
      html("p", { class: "tags" },
        [...new Set([...tags, ...gpus, `id ${row.id}`])].filter(Boolean).map((tag) => span("tag", tag)))),
    growthChart(row));
}

const placeOrigin = (place) => [place.name && span("name", place.name), span("where", place.where)];

// The user's line would seem to blame them for what is someone else's.
function originOf({ sites: [lead], group, isAside }) {
  const place = mainPlace(lead.stack);
  const isBlamed = BLAMING.includes(group) && !isAside;
  const isUsers = place?.isUsers && (group === "doubt" || lead.summedSites);
  if (place && (isBlamed || isUsers || lead.owner === "program" || lead.kind === "tensor")) return placeOrigin(place);
  return [span("where", lead.module ?? "generated code"), span("name", lead.known ?? lead.trigger)];
}

// The sites of an entry share their line, so each is named by where its stack parts from the lead's.
function partingPlace(site, lead) {
  const [own, leads] = [site, lead].map(({ stack }) => stack.map((number) => places[number]));
  const firstOther = (frames, others) =>
    frames.find((place, i) => place.where !== others[i]?.where || place.name !== others[i].name);
  const users = (frames) => frames.filter((place) => place.isUsers);
  return firstOther(users(own), users(leads)) ?? firstOther(own, leads);
}

function lazyDetails(className, summary, makeContents, isOpen) {
  const node = html("details", { class: className }, html("summary", {}, summary));
  const complete = () => node.childElementCount > 1 || node.append(...makeContents().filter(Boolean));
  node.addEventListener("toggle", complete);
  if ((node.open = isOpen)) complete();
  return node;
}

function rowSummary(row, origin) {
  return [span("badge", row.label),
    span("title", row.title, row.sites.length > 1 && span("tag", plural(row.sites.length, "site")),
      row.sites[0].isAside && span("tag", "in a helper process")),
    span("origin faint", origin), sparkline(summedCurve(row.sites))];
}

function showPages(list, more, items, firstSize, makeNode) {
  const addPage = (size) => {
    const from = list.childElementCount;
    const nodes = items.slice(from, from + size).map((item, i) => makeNode(item, from + i));
    list.append(...nodes);
    const left = items.length - list.childElementCount;
    more.hidden = !left;
    fill(more, `Show ${formatCount(Math.min(left, LIST.laterRows))} more`);
    return nodes;
  };
  fill(list);
  addPage(firstSize);
  more.onclick = () => addPage(LIST.laterRows)[0].firstChild.focus();
}

// It is open if a search has left only some of the sites, since the lead may not be among them.
function siteList(row, matches) {
  const siteNode = (site) => {
    const [alone, place] = [rowOfFinding(site), partingPlace(site, row.sites[0])];
    return lazyDetails(`row site ${alone.group}`, rowSummary(alone, place ? placeOrigin(place) : originOf(alone)),
      () => [rowDetails(alone)], matches.length === 1);
  };
  const isNarrowed = matches.length < row.sites.length;
  const title = (isNarrowed ? `${formatCount(matches.length)} of ` : "") + plural(row.sites.length, "site");
  return lazyDetails("sites", title, () => {
    const [list, more] = [html("div", {}), html("button", { type: "button", class: "more" })];
    showPages(list, more, matches, LIST.mostRows, siteNode);
    return [list, more];
  }, isNarrowed);
}

// `chosen` are {row, matches}, with those of the row's sites that pass the search and the filters.
function showRows(chosen) {
  const rowNode = ({ row, matches }, index) =>
    lazyDetails(`row finding ${row.group}`, rowSummary(row, originOf(row)),
      () => [rowDetails(row), row.sites.length > 1 && siteList(row, matches)],
      chosen.length === 1 || (index === 0 && Boolean(row.isEntry)));
  const notable = chosen.filter(({ row }) => row.isEntry || isNotable(row.sites[0])).length;
  const isQuiet = notable < chosen.length && chosen.length > LIST.mostRows;
  const size = isQuiet ? Math.min(LIST.mostRows, Math.max(LIST.leastRows, notable)) : LIST.mostRows;
  showPages(byId("list"), byId("more"), chosen, size, rowNode);
  const total = formatCount(allRows.length);
  fill(byId("shown"), chosen.length === allRows.length ? total : `${formatCount(chosen.length)} of ${total}`);
}
