// Python's variables as a tree, each branch with all that it retains.

const PATH_STEP = /^[^.[]+|\.+[^.[]*|\[[^\]]*\]/g;

function holderTree(holders) {
  const branch = (name) => ({ name, bytes: 0, shapes: new Set(), children: new Map() });
  const root = branch("");
  for (const { path, scope, shape, bytes } of holders) {
    let node = root;
    root.bytes += bytes;
    for (const step of [...(scope ? [`${scope}(): `] : []), ...(path.match(PATH_STEP) ?? [path])]) {
      if (!node.children.has(step)) node.children.set(step, branch(step));
      (node = node.children.get(step)).bytes += bytes;
    }
    if (shape) node.shapes.add(shape);
  }
  return root;
}

const largestFirst = (node) => [...node.children.values()].sort((a, b) => b.bytes - a.bytes);

// Steps that never fork make one row.
function holderNode(node, totalBytes) {
  let name = node.name;
  while (node.children.size === 1 && largestFirst(node)[0].bytes === node.bytes) {
    [node] = node.children.values();
    name += node.name;
  }
  const row = [html("meter", { value: node.bytes, max: totalBytes }), span("size", formatBytes(node.bytes)),
    html("code", {}, name), span("faint", [...node.shapes].slice(0, 2).join(", "))];
  if (!node.children.size) return html("div", { class: "holder" }, row);
  return html("details", node.bytes * 2 > totalBytes ? { open: "" } : {}, html("summary", { class: "holder" }, row),
    largestFirst(node).map((child) => holderNode(child, totalBytes)));
}

function showHolders(process) {
  const root = holderTree(process?.holders ?? []);
  byId("holders").hidden = !root.children.size && !process?.peak;
  fill(byId("holder-tree"), process?.peak && html("p", {}, process.peak),
    withRestFolded(largestFirst(root).map((node) => holderNode(node, root.bytes)), SHOWN_REMARKS));
}
