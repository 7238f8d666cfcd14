// The stages, the user's lines, the details, the charts and the search.

const stages = [["plan", dump.plan?.graph], ["simplified", dump.simplified], ["as written", dump.written]].filter(([, graph]) => graph);
const manyUnits = 60, fewNodes = 40, manyNodes = 150, mostListed = 300;
let view, matches = [];

const link = (text, onclick) => html("a", { onclick }, text);
const codeOf = frame => dump.code?.[frame.file]?.[frame.line] ?? "";
const lineLink = frame => link(lineOf(frame), () => chooseLine(frame));
const unitLink = unit => link(unit.label, () => chooseUnit(unit));
const section = (title, rows) => rows.length > 0 && [html("h3", {}, title), rows];
const listed = (items, row) => [items.slice(0, mostListed).map(row), items.length > mostListed ? html("p", {}, `and ${items.length - mostListed} more`) : ""].flat().filter(Boolean);

// showStage draws a whole stage or, given one of its units, that unit's nodes.
function showStage(stage, inside, fold) {
  const [name, graph] = stage;
  const nodes = inside?.nodes ?? (name !== "plan" && graph.nodes.length <= fewNodes ? [...graph.nodes.keys()] : null);
  const units = nodes ? nodeUnits(graph, nodes) : name === "plan" ? launchUnits(dump.plan) : callUnits(graph);
  const many = units.length > (nodes ? manyNodes : manyUnits);
  byID("fold").checked = fold ??= many;
  const all = boxesOf(units, fold, nodes && !many);
  view = { stage, graph, inside, units, boxes: all.slice(0, mostBoxes) };
  show("stages", stages.map(other => html("button", { class: other === stage ? "chosen" : "", onclick: () => showStage(other) }, other[0])));
  show("notice", inside && [link("← back", () => { showStage(stage); chooseUnit(view.units[inside.id]); }), ` inside ${inside.label} `],
    all.length > mostBoxes && `Only the first ${mostBoxes} of ${all.length} boxes are drawn. The search and the lines reach the rest.`);
  show("details", overview());
  showLines();
  showCharts();
  draw(view.boxes, chooseUnit, openUnit);
  search();
}

function openUnit(unit) {
  if (!view.inside) showStage(view.stage, unit);
}

function overview() {
  const launches = view.units.filter(unit => unit.launch);
  const measure = launches.some(unit => unit.launch.nanoseconds) ? "nanoseconds" : "bytes";
  const totals = groupBy(launches, unit => unit.box).map(units => [units, units.reduce((sum, unit) => sum + (unit.launch[measure] ?? 0), 0)]);
  return [
    html("h2", {}, view.stage[0]),
    html("p", {}, "Click a box or one of your lines. Double-click a box for its nodes. Drag to pan, and scroll to zoom."),
    html("p", {}, "∇ marks a gradient. A stack stands for repeats, whose main op has one line and shape, and a dashed edge leads to the next repeat. ",
      "Long edges, and those that others imply, appear when a box is chosen."),
    section(measure === "bytes" ? "Most bytes moved" : "Most time", totals.sort((a, b) => b[1] - a[1]).slice(0, 12).map(([units, total]) =>
      html("p", {}, html("b", {}, measure === "bytes" ? scaled(total, "B") : duration(total)), " ",
        link(`${units.length > 1 ? units.length + "× " : ""}${units[0].heading}`, () => chooseUnit(units[0])), " ", whereOf(originOf(view.graph, units[0].launch.main))))),
  ];
}

const framesOf = nodes => distinct(nodes.map(n => originOf(view.graph, n))).flatMap(origin => origin.stack ?? []);

function showLines() {
  const frames = groupBy(framesOf(view.units.flatMap(unit => unit.nodes)), lineKey).map(([frame]) => frame);
  frames.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
  show("lines", frames.length === 0 && html("p", {}, "No lines were recorded. Use WEFT_DUMP or tensor.TrackLines."), frames.map(frame =>
    html("div", { "data-line": lineKey(frame), title: `${lineKey(frame)}\n${codeOf(frame)}`, onclick: () => chooseLine(frame) },
      html("b", {}, lineOf(frame)), html("code", {}, codeOf(frame)))));
}

function highlight(units, frames) {
  const boxes = new Set(units.map(unit => unit.box)), lines = new Set(frames.map(lineKey)), ids = new Set(units.map(unit => unit.id));
  for (const box of view.boxes) box.element.classList.toggle("chosen", boxes.has(box));
  for (const row of byID("lines").children) row.classList.toggle("chosen", lines.has(row.dataset.line));
  for (const bar of byID("charts").querySelectorAll("rect")) bar.classList.toggle("chosen", ids.has(+bar.dataset.launch));
  show("links");
  reveal(units[0]?.box);
}

function nodeText(n) {
  const node = view.graph.nodes[n];
  return [`%${n} ${typeOf(node)} = ${node.op}`, ...(node.in ?? []).map(i => `%${i}`), node.attr && `[${node.attr}]`, node.value].filter(Boolean).join(" ");
}

const nodeList = nodes => html("pre", {}, listed(nodes, n => nodeText(n) + "\n"));

function chooseLine(frame) {
  const onLine = view.graph.origins.map(origin => origin.stack?.some(other => lineKey(other) === lineKey(frame)));
  const own = unit => unit.nodes.filter(n => onLine[view.graph.nodes[n].origin]);
  const units = view.units.filter(unit => own(unit).length);
  highlight(units, [frame]);
  show("details", html("h2", {}, lineOf(frame)), html("code", {}, codeOf(frame) || frame.function),
    section("Is computed in", listed(units, unit => [html("p", {}, unitLink(unit), " ", unit.heading), nodeList(notable(view.graph, own(unit)))])));
}

function chooseUnit(unit) {
  const { launch, box } = unit, calls = groupBy(unit.nodes, n => view.graph.nodes[n].origin);
  highlight([unit], framesOf(unit.nodes));
  if (box.element) {
    show("links", view.boxes.flatMap(to => to.from.filter(from => (to === box || from === box) && !to.direct.includes(from)).map(from => sideways(from, to, ""))));
  }
  show("details", html("h2", {}, `${unit.label}: ${launch?.name ?? unit.heading}`), launch && launchDetails(unit),
    box.units.length > 1 && section("Repeats", listed(box.units, other => [link(other.label.replace("launch ", ""), () => chooseUnit(other)), " "])),
    section("Nodes", listed(calls, nodes => {
      const origin = originOf(view.graph, nodes[0]);
      return [html("p", {}, origin.gradient && "gradient of ", origin.call, origin.name && [" ", html("b", { class: "name" }, origin.name)],
        (origin.stack ?? []).map((frame, i) => [i ? " ← " : " at ", lineLink(frame)])), nodeList(nodes)];
    })),
    launch?.source && sourceOf(launch));
}

function launchDetails(unit) {
  const { launch } = unit, row = (...parts) => html("p", {}, parts);
  const arrays = (verb, list = []) => list.map(a => `${verb} %${a.node} ${typeOf(view.graph.nodes[a.node])} at ${a.area} ${a.at}\n`);
  const outgoing = view.units.flatMap(later => (later.launch.notFused ?? []).filter(r => r.launch === unit.id).map(r => ({ ...r, launch: later.id })));
  const reasons = list => listed(groupBy(list, r => r.why), same =>
    row(distinct(same.map(r => r.launch)).map(id => [unitLink(view.units[id]), " "]), `(${distinct(same.map(r => "%" + r.node)).join(" ")}): ${same[0].why}`));
  return [
    row(`${launch.kind} over ${launch.loops}`), launch.call && row(html("code", {}, launch.call)),
    row(`${scaled(launch.bytes, "B")}, ${scaled(launch.ops, "op")}`, launch.nanoseconds && `, ${duration(launch.nanoseconds)}`,
      launch.blocks && `; ${counted(launch.blocks, "block")} of ${launch.threads} threads, ${scaled(launch.sharedBytes ?? 0, "B")} shared`),
    launch.after && row("after ", launch.after.map(id => [unitLink(view.units[id]), " "])),
    row(html("button", { id: "open", onclick: () => openUnit(unit) }, "draw its nodes"),
      launch.source && html("button", { onclick: () => byID("source").scrollIntoView() }, "kernel source")),
    html("details", {}, html("summary", {}, "reads and writes"), html("pre", {}, arrays("reads", launch.reads), arrays("writes", launch.writes))),
    section("Not fused with what it reads", reasons(launch.notFused ?? [])), section("Not fused with its readers", reasons(outgoing)),
  ];
}

function sourceOf(launch) {
  const source = dump.plan.sources[launch.source], start = source.lastIndexOf("\n", source.indexOf(" part0(")) + 1;
  return [html("h3", {}, "Kernel source"),
    start > 0 && html("details", {}, html("summary", {}, "what all kernels start with"), html("pre", {}, source.slice(0, start))),
    html("pre", { id: "source" }, source.slice(start))];
}

// chart draws bars, each of which leads to a launch.
function chart(id, title, pixels, width, height, bars) {
  return [html("div", {}, title), svg("svg", { id, height: pixels, viewBox: "0 0 1000 100", preserveAspectRatio: "none" }, bars.map(({ unit, x, y, w, h, tip }) =>
    svg("rect", {
      class: unit.kind, "data-launch": unit.id, onclick: () => chooseUnit(unit),
      x: 1000 * x / width, width: 1000 * w / width, y: 100 - 100 * (y + h) / height, height: 100 * h / height,
    }, svg("title", {}, `${unit.label}: ${tip}`))))];
}

function showCharts() {
  const arrays = new Map(), times = [], inArena = list => (list ?? []).filter(a => a.area === "arena");
  const memory = [];
  let now = 0;
  for (const unit of view.units.filter(unit => unit.launch)) {
    const { reads, writes, nanoseconds, name } = unit.launch;
    for (const a of inArena(reads)) {
      const bar = arrays.get(a.at);
      if (bar && a.bytes) bar.w = unit.id + 1 - bar.x;
    }
    for (const a of inArena(writes)) {
      memory.push({ unit, x: unit.id, w: 1, y: a.at, h: a.bytes, tip: `%${a.node} ${typeOf(view.graph.nodes[a.node])}, ${scaled(a.bytes, "B")}` });
      arrays.set(a.at, memory.at(-1));
    }
    if (nanoseconds > 0) {
      times.push({ unit, x: now, w: nanoseconds * 0.98, y: 0, h: 1, tip: `${name}, ${duration(nanoseconds)}` });
      now += nanoseconds;
    }
  }
  show("charts",
    memory.length > 0 && chart("memory", `Memory: each array's place in the arena of ${scaled(dump.plan.arenaBytes, "B")} (up), from the launch that writes it to the last that reads it (across)`,
      90, view.units.length, dump.plan.arenaBytes, memory),
    now > 0 && chart("timeline", `Time: the launches end to end take ${duration(now)}`, 22, now, 1, times));
}

function search() {
  const words = byID("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = unit => unit.text ??= [unit.label, unit.heading, unit.launch?.name, ...unit.nodes.map(nodeText), ...framesOf(unit.nodes).map(lineOf),
    ...distinct(unit.nodes.map(n => originOf(view.graph, n))).flatMap(origin => [origin.call, origin.name])].join("\n").toLowerCase();
  matches = words.length ? groupBy(view.units.filter(unit => words.every(word => textOf(unit).includes(word))), unit => unit.box).map(([unit]) => unit) : [];
  const found = new Set(matches.map(unit => unit.box));
  for (const box of view.boxes) box.element.classList.toggle("faded", words.length > 0 && !found.has(box));
  show("found", words.length > 0 && `${matches.length} found`);
  reveal(matches[0]?.box);
}

byID("search").oninput = search;
byID("search").onkeydown = event => {
  if (event.key === "Enter" && matches.length) {
    chooseUnit(matches[0]);
    matches.push(matches.shift());
  }
};
byID("fit").onclick = fit;
byID("fold").onchange = event => showStage(view.stage, view.inside, event.target.checked);
document.title = `${dump.title} · Weft`;
show("summary", html("b", {}, dump.title), ` · ${counted(dump.written.nodes.length, "node")}`,
  dump.plan && ` in ${counted(dump.plan.launches.length, "launch")} on ${dump.plan.device}`);
showStage(stages[0]);
