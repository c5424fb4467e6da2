// The data, and what every part of the page uses. The scripts are joined in the order that html.c gives.
"use strict";

const byId = (id) => document.getElementById(id);
const { run, findings, places } = JSON.parse(byId("data").textContent);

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

function mainPlace(stack) {
  return places[stack.find((number) => places[number].isUsers) ?? stack[0]];
}

const describePlace = (place) => (place.name ? `${place.name} at ${place.where}` : place.where);
