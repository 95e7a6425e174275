// Draws the flame graphs, outermost frame on top. See stacks/flame.c for their data. It uses
// `element` of table.js, and the tips and readings of chart.js.
"use strict";

const NARROWEST_FRAME = 0.002; // of the graph's width

// As format_size in units.c.
function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1023.95 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 ? 0 : unit >= 3 && bytes < 99.995 ? 2 : 1)} ${units[unit]}`;
}

// Calls from several lines of one function share a frame, which knows what each line holds.
function flameTree(data, view) {
  const frame = (name, parent) => ({ name, parent, bytes: 0, mpi: 0, lines: new Map(), children: new Map() });
  const root = Object.assign(frame(view.name, null), { bytes: view.total });
  const add = (names, bytes, mpi) => {
    let at = root;
    for (const [name, line] of names) {
      if (!at.children.has(name)) at.children.set(name, frame(name, at));
      at = at.children.get(name);
      at.bytes += bytes;
      at.mpi += mpi * bytes;
      at.lines.set(line, (at.lines.get(line) ?? 0) + bytes);
    }
  };
  data.sites.forEach(([mpi, ...path], i) => {
    if (view.bytes[i] > 0) add(path.map((name) => data.names[name]), view.bytes[i], mpi);
  });
  const rest = view.bytes.reduce((left, bytes) => left - bytes, view.total);
  if (rest > 0) add([["[smaller sites]", "[smaller sites]"]], rest, 0);
  return root;
}

function flameShare(bytes, root) {
  return `${sizeText(bytes)}, ${(100 * bytes / (root.bytes || 1)).toFixed(1)}%`;
}

function flameTip(frame, root) {
  const lines = [...frame.lines].sort((a, b) => b[1] - a[1]);
  const text = lines.length === 1 ? [lines[0][0]] : [frame.name];
  text.push(flameShare(frame.bytes, root) + (frame.mpi ? `; MPI holds ${sizeText(frame.mpi)}` : ""));
  if (lines.length > 1) text.push(...lines.slice(0, 5).map(([line, bytes]) => `${sizeText(bytes)}: ${line}`));
  return text.join("\n");
}

function flameColour(frame) {
  let top = frame;
  while (top.parent?.parent) top = top.parent;
  if (!frame.parent) return "c7";
  return frame.mpi === frame.bytes ? "c1" : top.name.startsWith("[") ? "c7" : "c0";
}

// The chart has a sample for each moment. A click on it or a key chooses one, which a line marks.
function followChart(figure, times) {
  const charts = [...figure.querySelectorAll(".chart")];
  const stops = (chart) => samplesOf(chart.querySelector("[data-values]"));
  const move = (index) => {
    times.selectedIndex = index;
    times.dispatchEvent(new Event("change"));
  };
  for (const chart of charts) {
    const line = chart.appendChild(chart.querySelector(".cursor").cloneNode());
    const mark = () => line.setAttribute("transform", `translate(${stops(chart)[times.selectedIndex].x} 0)`);
    line.setAttribute("class", "chosen");
    chart.style.cursor = "pointer";
    chart.addEventListener("click", ({ clientX, clientY }) => {
      const { x } = new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM().inverse());
      move(stops(chart).indexOf(nearest(stops(chart), (stop) => stop.x - x)));
    });
    // chart.js takes the key in between, from the moment that is shown.
    chart.addEventListener("keydown", () => (places.get(chart).index = times.selectedIndex), true);
    chart.addEventListener("keydown", (event) => event.defaultPrevented && move(places.get(chart).index));
    times.addEventListener("change", mark);
    mark();
  }
}

function addFlame(source) {
  const moments = JSON.parse(source.textContent);
  const times = element("select", { ariaLabel: "Time" });
  const ranks = element("select", { ariaLabel: "Rank" });
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search frames" });
  const found = element("output");
  const bar = element("div", { className: "filter" });
  const graph = element("div", { className: "frames" });
  const legend = element("p", { className: "note" });
  let root, zoomed;
  let rank = moments.find(({ first }) => first).views.find(({ first }) => first).name;

  const matches = (frame) => search.value !== "" &&
    [...frame.lines.keys()].some((line) => line.toLowerCase().includes(search.value.toLowerCase()));
  // A match below another is not counted twice.
  const matched = (frame) => matches(frame) ? frame.bytes
    : [...frame.children.values()].reduce((sum, child) => sum + matched(child), 0);

  function draw() {
    const buttons = [];
    let rows = 0;
    const place = (frame, left, width, row) => {
      const button = element("button", {
        type: "button", className: matches(frame) ? "c3 match" : flameColour(frame), frame,
        textContent: width < 0.02 ? "" : `${frame.name} ${sizeText(frame.bytes)}`,
        ariaLabel: `${frame.name} ${sizeText(frame.bytes)}`, tabIndex: width < 0.02 ? -1 : 0,
      });
      Object.assign(button.style, { left: `${100 * left}%`, width: `${100 * width}%` });
      button.style.setProperty("--row", row);
      buttons.push(button);
      rows = Math.max(rows, row + 1);
    };
    const descend = (frame, left, row) => {
      place(frame, left, frame.bytes / zoomed.bytes || 1, row);
      for (const child of [...frame.children.values()].sort((a, b) => b.bytes - a.bytes)) {
        if (child.bytes / zoomed.bytes >= NARROWEST_FRAME) descend(child, left, row + 1);
        left += child.bytes / zoomed.bytes;
      }
    };
    const callers = [];
    for (let frame = zoomed.parent; frame; frame = frame.parent) callers.unshift(frame);
    callers.forEach((frame, row) => place(frame, 0, 1, row));
    descend(zoomed, 0, callers.length);
    graph.style.setProperty("--rows", rows);
    graph.replaceChildren(...buttons);
    found.textContent = search.value ? `Found: ${flameShare(matched(root), root)}` : "";
  }

  function zoom(frame) {
    zoomed = frame;
    draw();
    [...graph.children].find((button) => button.frame === frame).focus({ preventScroll: true });
  }

  // Another rank or moment is shown at the same frame, as far as it has that path.
  function choose() {
    const data = moments[times.selectedIndex];
    const path = [];
    ranks.replaceChildren(...data.views.map(({ name, total }) =>
      element("option", { value: name, textContent: `${name}: ${sizeText(total)}`, selected: name === rank })));
    for (let frame = zoomed; frame?.parent; frame = frame.parent) path.unshift(frame.name);
    zoomed = root = flameTree(data, data.views[ranks.selectedIndex]);
    for (const name of path) {
      if (!zoomed.children.has(name)) break;
      zoomed = zoomed.children.get(name);
    }
    draw();
  }

  times.append(...moments.map(({ name, first }) => element("option", { textContent: name, selected: first })));
  times.addEventListener("change", choose);
  ranks.addEventListener("change", () => {
    rank = ranks.value;
    choose();
  });
  search.addEventListener("input", draw);
  graph.addEventListener("click", ({ target }) => target.frame && zoom(target.frame));
  graph.addEventListener("keydown", ({ key }) => key === "Escape" && zoom(root));
  graph.addEventListener("focusin", ({ target }) => {
    const box = target.getBoundingClientRect();
    if (target.matches(":focus-visible")) showTip(flameTip(target.frame, root), box.left, box.bottom);
  });
  graph.addEventListener("focusout", () => showTip("", 0, 0));
  addEventListener("pointermove", ({ target, clientX, clientY }) => {
    if (target.parentNode === graph) showTip(flameTip(target.frame, root), clientX, clientY);
  });
  for (const [className, textContent] of [["c0", "application"], ["c1", "MPI"], ["c7", "no call stack"]])
    legend.append(element("span", { className, textContent }));
  legend.append("Click a frame to zoom in, and one above it to zoom out.");
  bar.append(ranks, search, found);
  if (moments.length > 1) {
    ranks.after(times);
    legend.append(" Click the chart above, or use the arrow keys on it, for another time.");
    followChart(source.parentNode.previousElementSibling, times);
  }
  source.after(bar, graph, legend);
  choose();
}

addEventListener("DOMContentLoaded", () => document.querySelectorAll(".flame script").forEach(addFlame));
