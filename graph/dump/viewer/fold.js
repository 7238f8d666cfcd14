"use strict";
// Turns a dump into boxes and edges. A unit is a launch, one call in the user's code, or a single
// node. A box stands for one unit or, folded, for all those that are alike.

const dump = JSON.parse(document.getElementById("dump").textContent);
const mostBoxes = 500, mostRows = 5;
const quietOps = new Set(["input", "const", "scalar", "reshape", "broadcast", "hook", "detach"]);

const distinct = items => [...new Set(items)];
const lineOf = frame => `${frame.file.split("/").pop()}:${frame.line}`;
const lineKey = frame => `${frame.file}:${frame.line}`;
const typeOf = node => `${node.dtype}[${node.shape}]`;
const sizeOf = node => node.shape.reduce((a, b) => a * b, 1);
const originOf = (graph, n) => graph.origins[graph.nodes[n].origin];
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : noun.endsWith("h") ? "es" : "s"}`;

function scaled(value, unit) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log10(value) / 3)));
  return `${+(value / 1000 ** power).toPrecision(3)} ${["", "k", "M", "G", "T"][power]}${unit}`;
}

const duration = ns => ns < 1e6 ? `${+(ns / 1e3).toPrecision(3)} µs` : `${+(ns / 1e6).toPrecision(3)} ms`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return [...groups.values()];
}

function whereOf(origin) {
  const parts = [origin.stack ? lineOf(origin.stack[0]) : "", origin.call?.replace(/^\w+\.|\.Forward$/g, ""), origin.name && JSON.stringify(origin.name)];
  return (origin.gradient ? "∇ " : "") + parts.filter(Boolean).join(" ");
}

// notable returns the nodes that do work, or all of them if none does.
function notable(graph, nodes) {
  const working = nodes.filter(n => !quietOps.has(graph.nodes[n].op));
  return working.length ? working : nodes;
}

const opsOf = (graph, nodes) => distinct(notable(graph, nodes).map(n => graph.nodes[n].op)).join(" ");

// ancestry tells apart the nodes of one call that have the same op.
function ancestry(graph, n, depth) {
  const node = graph.nodes[n], own = (node.in ?? []).slice(0, depth ? 3 : 0).filter(i => graph.nodes[i].origin === node.origin);
  return `${node.op}(${own.map(i => ancestry(graph, i, depth - 1))})`;
}

function launchUnits(plan) {
  const graph = plan.graph;
  return plan.launches.map((launch, id) => {
    const main = graph.nodes[launch.main], loops = launch.loops.split(", ");
    const calls = groupBy(notable(graph, launch.nodes), n => whereOf(originOf(graph, n)));
    const weight = nodes => nodes.includes(launch.main) ? Infinity : nodes.reduce((sum, n) => sum + sizeOf(graph.nodes[n]), 0);
    const heaviest = calls.toSorted((a, b) => weight(b) - weight(a)).slice(0, mostRows);
    const rows = calls.filter(nodes => heaviest.includes(nodes)).map(nodes => [["where", whereOf(originOf(graph, nodes[0])) + " "], ["", opsOf(graph, nodes)]]);
    if (calls.length > mostRows) rows.push([["quiet", `and ${counted(calls.length - mostRows, "more call")}`]]);
    const cost = [launch.kind, scaled(launch.bytes, "B"), scaled(launch.ops, "op"), launch.nanoseconds && duration(launch.nanoseconds)];
    return {
      id, launch, nodes: launch.nodes, kind: launch.kind, label: `launch ${id}`,
      from: distinct((launch.notFused ?? []).map(reason => reason.launch)),
      heading: `${main.op} ${loops[0]}${loops.length > 1 ? ` +${loops.length - 1} packed` : ""}`,
      rows: [...rows, [["quiet", cost.filter(Boolean).join(" · ")]]],
      likeness: [launch.kind, !launch.notFused, ancestry(graph, launch.main, 3), main.origin, typeOf(main), loops[0]].join(),
    };
  });
}

// callUnits gives a unit to each run of nodes that came from one call.
function callUnits(graph) {
  const units = [], unitOf = [];
  const calls = graph.origins.map(origin => JSON.stringify([origin.stack, origin.call, origin.gradient]));
  graph.nodes.forEach((node, n) => {
    if (n === 0 || calls[node.origin] !== calls[graph.nodes[n - 1].origin]) units.push({ id: units.length, nodes: [] });
    units.at(-1).nodes.push(n);
    unitOf[n] = units.length - 1;
  });
  return units.map(({ id, nodes }) => {
    const last = graph.nodes[nodes.at(-1)], origin = graph.origins[last.origin];
    return {
      id, nodes, kind: origin.gradient ? "gradient" : "forward", label: `%${nodes[0]}`,
      from: distinct(nodes.flatMap(n => graph.nodes[n].in ?? []).map(n => unitOf[n])).filter(other => other !== id),
      heading: whereOf(origin) || "unknown line",
      rows: [[["", opsOf(graph, nodes)]], [["quiet", `${typeOf(last)} · ${counted(nodes.length, "node")}`]]],
      likeness: [last.origin, last.op, typeOf(last)].join(),
    };
  });
}

// nodeUnits gives a unit to each of nodes, and to each operand from outside them.
function nodeUnits(graph, nodes) {
  const inside = new Set(nodes);
  const all = distinct(nodes.flatMap(n => [n, ...graph.nodes[n].in ?? []])).sort((a, b) => a - b);
  const unitOf = new Map(all.map((n, id) => [n, id]));
  return all.map((n, id) => {
    const node = graph.nodes[n], origin = originOf(graph, n), where = whereOf(origin);
    return {
      id, nodes: [n], label: `%${n}`, kind: !inside.has(n) || node.op === "input" ? "input" : origin.gradient ? "gradient" : "forward",
      from: inside.has(n) ? distinct(node.in ?? []).map(operand => unitOf.get(operand)) : [],
      heading: `%${n} ${node.op} ${node.value ?? ""}`,
      rows: [[["", typeOf(node)]], ...where ? [[["where", where]]] : []],
      likeness: [node.origin, node.dtype, ancestry(graph, n, 2)].join(),
    };
  });
}

// boxesOf folds units. Each box has the earlier boxes that it reads (from), the near ones
// that no other path implies (direct), and the later ones that its repeats read (loops).
function boxesOf(units, fold, everyEdge) {
  const boxes = groupBy(units, unit => fold ? unit.likeness : unit.id).map((units, id) => ({ id, units, ancestors: 0n, direct: [] }));
  for (const box of boxes) for (const unit of box.units) unit.box = box;
  for (const box of boxes) {
    const read = distinct(box.units.flatMap(unit => unit.from).map(id => units[id].box)).sort((a, b) => b.id - a.id);
    box.from = read.filter(other => other.id < box.id);
    box.loops = read.filter(other => other.id > box.id);
    for (const other of box.from) {
      if (!(box.ancestors >> BigInt(other.id) & 1n)) box.direct.push(other);
      box.ancestors |= other.ancestors | 1n << BigInt(other.id);
    }
    box.depth = box.direct.reduce((depth, other) => Math.max(depth, other.depth + 1), 0);
    for (const other of box.direct) other.nextDepth = Math.min(other.nextDepth ?? Infinity, box.depth);
  }
  // A long edge would push the boxes beside it apart, so it is left out of the layout if its start has a shorter one.
  for (const box of boxes) {
    box.direct = everyEdge ? box.from : box.direct.filter(other => box.depth <= other.nextDepth + 3 || box.depth === other.depth + 1);
  }
  return boxes;
}
