// Lays boxes out, draws them, and pans and zooms. Text from the dump only ever becomes text nodes.

const byID = id => document.getElementById(id);
const canvas = byID("canvas"), camera = { x: 0, y: 0, scale: 1 };
const letterWidth = 6.63, rowHeight = 15, mostLetters = 46;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(id, ...children) {
  byID(id).replaceChildren();
  fill(byID(id), {}, children).scrollTop = 0;
}

// clipped shortens a row, which is pairs of a class and a text.
function clipped(row) {
  let room = mostLetters;
  return row.map(([style, text]) => {
    const kept = text.length <= room ? text : room > 0 ? text.slice(0, room - 1) + "…" : "";
    room -= kept.length;
    return [style, kept];
  });
}

function layOut(boxes) {
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: 22, ranksep: 26, edgesep: 8, marginx: 20, marginy: 20 });
  for (const box of boxes) {
    const unit = box.units[0], repeats = box.units.length > 1 ? `${box.units.length}× ` : "";
    box.rows = [[["heading", repeats + unit.heading]], ...unit.rows].map(clipped);
    box.width = 14 + letterWidth * Math.max(...box.rows.map(row => row.reduce((sum, [, text]) => sum + text.length, 0)));
    box.height = 9 + rowHeight * box.rows.length;
    graph.setNode(`b${box.id}`, { width: box.width, height: box.height });
    for (const other of box.direct) graph.setEdge(`b${other.id}`, `b${box.id}`, {});
  }
  if (boxes.length) dagre.layout(graph);
  for (const box of boxes) ({ x: box.x, y: box.y } = graph.node(`b${box.id}`));
  return graph;
}

function smooth(points) {
  const bends = points.slice(1, -1).map((p, i) => `Q${p.x} ${p.y} ${(p.x + points[i + 2].x) / 2} ${(p.y + points[i + 2].y) / 2}`);
  return `M${points[0].x} ${points[0].y}${bends.join("")}L${points.at(-1).x} ${points.at(-1).y}`;
}

// sideways joins the right sides of two boxes, for an edge that was not laid out.
function sideways(from, to, style) {
  const start = from.x + from.width / 2, end = to.x + to.width / 2, out = Math.max(start, end) + 30 + Math.sqrt(Math.abs(from.y - to.y)) * 2;
  return svg("path", { class: style, d: `M${start} ${from.y}C${out} ${from.y} ${out} ${to.y} ${end} ${to.y}` });
}

function drawBox(box, choose, open) {
  const { width, height } = box;
  const frame = offset => svg("rect", { x: offset, y: offset, width, height, rx: 4 });
  const rows = box.rows.map((row, i) =>
    svg("text", { x: 7, y: 13 + i * rowHeight + (i ? 4 : 0) }, row.map(([style, text]) => svg("tspan", { class: style }, text))));
  return box.element = svg("g", {
    class: `box ${box.units[0].kind}`, transform: `translate(${box.x - width / 2} ${box.y - height / 2})`,
    onclick: () => dragged || choose(box.units[0]), ondblclick: () => open(box.units[0]),
  }, box.units.length > 1 && [frame(6), frame(3)], frame(0), svg("rect", { class: "band", width, height: rowHeight + 3, rx: 4 }), rows);
}

function draw(boxes, choose, open) {
  const graph = layOut(boxes);
  const arrow = svg("marker", { id: "arrow", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("polygon", { points: "0,0 6,3 0,6" }));
  const edges = graph.edges().map(edge => svg("path", { d: smooth(graph.edge(edge).points) }));
  const loops = boxes.flatMap(box => box.loops.filter(other => other.id < boxes.length && other.ancestors >> BigInt(box.id) & 1n).slice(0, 1)
    .map(other => sideways(other, box, "loop")));
  show("canvas", arrow, svg("g", { id: "world" }, edges, loops, svg("g", { id: "links" }), boxes.map(box => drawBox(box, choose, open))));
  const readable = 0.8;
  if (fit() < readable && boxes.length) {
    // Start at a size that can be read, on the fullest part of the top.
    const top = boxes.filter(box => box.y * readable < canvas.clientHeight), reach = canvas.clientWidth / readable;
    const windows = top.map(first => top.filter(box => box.x >= first.x && box.x + box.width / 2 < first.x - first.width / 2 + reach));
    const xs = windows.reduce((a, b) => b.length > a.length ? b : a, []).map(box => box.x);
    if (xs.length) aim((canvas.clientWidth - (Math.min(...xs) + Math.max(...xs)) * readable) / 2, 20, readable);
  }
}

function aim(x, y, scale) {
  Object.assign(camera, { x, y, scale });
  byID("world").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

function fit() {
  const { x, y, width, height } = byID("world").getBBox(), margin = 40;
  const scale = Math.min(1.1, canvas.clientWidth / (width + margin), canvas.clientHeight / (height + margin));
  aim(canvas.clientWidth / 2 - (x + width / 2) * scale, canvas.clientHeight / 2 - (y + height / 2) * scale, scale);
  return scale;
}

// reveal moves to a box, unless it can already be read.
function reveal(box) {
  if (!box?.element) return;
  const seen = box.element.getBoundingClientRect(), frame = canvas.getBoundingClientRect(), scale = Math.max(camera.scale, 0.8);
  if (scale > camera.scale || seen.top < frame.top || seen.bottom > frame.bottom || seen.left < frame.left || seen.right > frame.right) {
    aim(frame.width / 2 - box.x * scale, frame.height / 2 - box.y * scale, scale);
  }
}

let dragged = false;
canvas.onpointerdown = down => {
  const { x, y } = camera;
  dragged = false;
  window.onpointermove = move => {
    const dx = move.clientX - down.clientX, dy = move.clientY - down.clientY;
    if (dragged ||= Math.hypot(dx, dy) > 4) aim(x + dx, y + dy, camera.scale);
  };
};
window.onpointerup = window.onpointercancel = () => window.onpointermove = null;
canvas.onwheel = event => {
  event.preventDefault();
  const frame = canvas.getBoundingClientRect(), x = event.clientX - frame.left, y = event.clientY - frame.top;
  const scale = Math.min(3, Math.max(0.01, camera.scale * Math.exp(-event.deltaY / 500))), ratio = scale / camera.scale;
  aim(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
};
