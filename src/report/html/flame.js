// The flame graph, with callers above what they call. A node's children are worked out only when it is
// drawn, and only what is wide enough to see is drawn, so the cost hardly depends on the report's size.

const MEASURES = { gpu: "GPU bytes", host: "host bytes", pool: "pooled bytes", handle: "handles" };
const FLAME = { rowHeight: 20, leastWidth: 3, mostBoxes: 2000 };

// Runs of nameless frames, or of the runtime's own, say no more than their module does.
// The runtime's outermost frames are the same in every stack, and are left out.
function flamePath(finding) {
  const path = [];
  for (const number of finding.stack.toReversed()) {
    const { name, module, where, owner, language } = places[number];
    const isFolded = !language && (!name || owner === "runtime");
    const label = isFolded ? module ?? where : name ?? where;
    if (isFolded && owner === "runtime" && !path.length && number !== finding.stack[0]) continue;
    if (!isFolded || path.at(-1)?.label !== label) path.push({ label, owner });
  }
  const last = finding.stack.length ? finding.call : finding.module ?? "generated code";
  if (last && path.at(-1)?.label !== last) path.push({ label: last, owner: finding.call ? "call" : finding.owner });
  return path;
}

function childrenOf(node) {
  if (node.children) return node.children;
  const byLabel = new Map();
  for (const item of node.items) {
    const step = (item.finding.path ??= flamePath(item.finding))[node.depth];
    if (!step) continue;
    if (!byLabel.has(step.label)) {
      byLabel.set(step.label, { ...step, parent: node, depth: node.depth + 1, items: [], value: 0 });
    }
    const child = byLabel.get(step.label);
    child.items.push(item);
    child.value += item.value;
  }
  return (node.children = [...byLabel.values()].sort((a, b) => b.value - a.value));
}

class FlameGraph {
  constructor(box, status, zoomOutButton) {
    Object.assign(this, { box, status, zoomOutButton, nodeOf: new Map() });
    const onNode = (action) => (event) => {
      if (this.nodeOf.has(event.target)) action(this.nodeOf.get(event.target), event);
    };
    box.addEventListener("click", onNode((node) => this.zoom(node, node)));
    box.addEventListener("pointerover", onNode((node) => this.describe(node)));
    box.addEventListener("focusin", onNode((node) => this.describe(node)));
    box.addEventListener("keydown", onNode((node, event) => this.move(node, event)));
    zoomOutButton.addEventListener("click", () => this.zoom(this.root, this.root));
    let width = box.clientWidth;
    addEventListener("resize", () => {
      if (width !== box.clientWidth) this.zoom(this.zoomed);
      width = box.clientWidth;
    });
  }

  // `items` are {finding, value}.
  show(items, measure) {
    const value = items.reduce((sum, item) => sum + item.value, 0);
    this.format = measure === "handle" ? (count) => plural(Math.round(count), "handle") : formatBytes;
    this.root = { label: "all", owner: "call", depth: 0, items, value };
    this.zoom(this.root);
  }

  describe(node) {
    const share = ((100 * node.value) / this.root.value).toFixed(1);
    fill(this.status, `${this.format(node.value)} (${share}%) in ${plural(node.items.length, "finding")}: ${node.label}`);
  }

  place(node, left, width) {
    const text = `${node.label}  ${this.format(node.value)}`;
    const button = html("button", { type: "button", class: node.owner, tabindex: -1, "aria-label": text },
      width * this.width > 30 && text);
    Object.assign(button.style, {
      left: `${100 * left}%`, width: `${100 * width}%`, top: `${node.depth * FLAME.rowHeight}px`,
    });
    this.nodeOf.set((node.button = button), node);
  }

  zoom(target, focused) {
    this.zoomed = target;
    this.width = this.box.clientWidth;
    this.nodeOf.clear();
    this.zoomOutButton.disabled = target === this.root;
    if (!target.value) {
      fill(this.box);
      fill(this.status, "None of these findings holds any.");
      return;
    }
    const queue = [[target, 0]];
    for (let above = target.parent; above; above = above.parent) {
      this.place(above, 0, 1);
      above.button.classList.add("above");
    }
    for (let [node, left] of queue) {
      this.place(node, left, node.value / target.value);
      for (const child of childrenOf(node)) {
        const width = child.value / target.value;
        if (width * this.width < FLAME.leastWidth || queue.length >= FLAME.mostBoxes) break;
        queue.push([child, left]);
        left += width;
      }
    }
    const sheet = html("div", {}, [...this.nodeOf.keys()]);
    sheet.style.height = `${(queue.at(-1)[0].depth + 1) * FLAME.rowHeight}px`;
    fill(this.box, sheet);
    this.describe(target);
    (this.tabStop = target.button).tabIndex = 0;
    if (focused) this.focus(focused);
  }

  // The graph is a single stop for the Tab key.
  focus(node) {
    if (!node || !this.nodeOf.has(node.button)) return;
    this.tabStop.tabIndex = -1;
    (this.tabStop = node.button).tabIndex = 0;
    node.button.focus();
  }

  move(node, event) {
    const row = [...this.nodeOf.values()].filter((other) => other.depth === node.depth);
    const targets = {
      ArrowUp: node.parent,
      ArrowDown: childrenOf(node).find((child) => this.nodeOf.has(child.button)),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
    };
    if (event.key === "Escape") this.zoom(this.root, this.root);
    else if (event.key in targets) this.focus(targets[event.key]);
    else return;
    event.preventDefault();
  }
}
