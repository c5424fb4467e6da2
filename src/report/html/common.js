// The data, and what every part of the page uses. The scripts are joined in the order that html.c gives.
"use strict";

const byId = (id) => document.getElementById(id);
const { run, findings, entries, places } = JSON.parse(byId("data").textContent);

// Control characters and those that reorder text would hide what a name really is.
const INVISIBLE = /[\0-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  return String(text).replace(INVISIBLE, (character) => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(2, "0");
  });
}

// Children that are not nodes become text nodes, so nothing is ever parsed as markup.
function fill(node, ...children) {
  const present = children.flat(Infinity).filter(Boolean);
  node.replaceChildren(...present.map((child) => (child instanceof Node ? child : visible(child))));
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, visible(value));
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(withAttributes(document.createElement(tag), attributes), children);
const svg = (tag, attributes, ...children) =>
  fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
const span = (className, ...children) => html("span", { class: className }, children);

// `choices` are [value, label].
function setChoices(select, choices) {
  fill(select, choices.map(([value, label]) => html("option", { value }, String(label))));
}

const formatCount = new Intl.NumberFormat("en-US").format;
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatSeconds = (seconds) => `${Number(seconds.toPrecision(4))} s`;

// As in the text report, small sizes stay exact.
function formatBytes(bytes, exactBelow = 100000) {
  if (Math.abs(bytes) < exactBelow) return `${formatCount(Math.round(bytes))} B`;
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  while (Math.abs((bytes /= 1024)) >= 1024 && unit < units.length - 1) unit++;
  return `${Number(bytes.toFixed(1))} ${units[unit]}`;
}

// A finding's own resources, then those that were folded into it.
const partsOf = (finding) => (finding.isFailedRelease ? [] : [finding, ...finding.includes]);

// `where` is "host", "gpu", "pool" or "handle".
function amountIn(finding, where) {
  let sum = 0;
  for (const part of partsOf(finding)) {
    if (run.kindPlaces[part.kind] === where) sum += where === "handle" ? part.count : part.bytes;
  }
  return sum;
}

const usersPlace = (stack) => places[stack.find((number) => places[number].isUsers)];

function mainPlace(stack) {
  return usersPlace(stack) ?? places[stack[0]];
}

// Besides the entries, what is upstream or what the program itself left open is worth a look.
function isNotable(finding) {
  if (finding.isAside || finding.verdict === "harmless") return false;
  if (finding.verdict !== "held") return true;
  const isQuiet = finding.state === "released" || (finding.state === "reachable" && run.kindPlaces[finding.kind] === "host");
  return run.isDiff || (finding.owner === "program" && !isQuiet);
}

// A row of the list is an entry or a lone finding. The first of its `sites` speaks for it, and `group` is the
// tile that counts it.
function rowOfFinding(finding) {
  const { id, verdict, title, sentences, isAside } = finding;
  return { id, label: verdict, group: verdict, title, sentences, isAside, sites: [finding] };
}

function rowOfEntry({ id, label, verdict, outcome, title, sentences, sites }, index) {
  const group = verdict === "held" && outcome === "doubt" ? "doubt" : verdict;
  return { id, label: `${label} ${index + 1}`, group, title, sentences, isEntry: true,
    sites: sites.map((position) => findings[position]) };
}

function makeRows() {
  const grouped = new Set(entries.flatMap((entry) => entry.sites));
  const lone = findings.filter((_, position) => !grouped.has(position));
  return [...entries.map(rowOfEntry), ...lone.sort((a, b) => isNotable(b) - isNotable(a)).map(rowOfFinding)];
}

const allRows = makeRows();

const describePlace = (place) => (place.name ? `${place.name} at ${place.where}` : place.where);
