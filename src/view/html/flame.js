// Draws the flame graphs, outermost frame on top. See stacks/flame.c for their data. It uses
// the small helpers of table.js, and the tips and readings of chart.js.

const NARROWEST_FRAME = 0.002; // of the graph's width
const MOST_RANGES = 30; // of ranks, in a tip

// As format_size in units.c.
function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1023.95 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 ? 0 : unit >= 3 && bytes < 99.995 ? 2 : 1)} ${units[unit]}`;
}

// Calls from several lines of one function share a frame, which knows what each line holds. The
// root lists the stacks, each with the frame and the line of each of its calls.
function flameTree(data, view) {
  const frame = (name, parent) =>
    ({ name, parent, bytes: 0, mpi: 0, holders: [], lines: new Map(), children: new Map() });
  const rest = view.bytes.reduce((left, bytes) => left - bytes, view.total);
  const root = Object.assign(frame(view.name, null), { bytes: view.total, rest, stacks: [] });
  const add = (names, bytes, mpi, holders) => {
    let at = root;
    return names.map(([name, line]) => {
      if (!at.children.has(name)) at.children.set(name, frame(name, at));
      at = at.children.get(name);
      at.bytes += bytes;
      at.mpi += mpi * bytes;
      at.holders.push(...holders);
      at.lines.set(line, (at.lines.get(line) ?? 0) + bytes);
      return { frame: at, line };
    });
  };
  data.sites.forEach(([mpi, holders, ...path], i) => {
    const bytes = view.bytes[i];
    if (bytes > 0) root.stacks.push({ bytes, calls: add(path.map((name) => data.names[name]), bytes, mpi, holders) });
  });
  if (rest > 0) add([["[smaller sites]", "[smaller sites]"]], rest, 0, []);
  return root;
}

// A stack counts once, however many of its calls match. "app.c:24" does not find line 245.
function flameSearch(root, text) {
  const pattern = new RegExp(literal(text) + (/:\d+$/.test(text) ? "(?!\\d)" : ""), "i");
  const frames = new Set();
  let bytes = 0;
  for (const stack of text ? root.stacks : []) {
    const calls = stack.calls.filter(({ frame, line }) => pattern.test(frame.name) || pattern.test(line));
    for (const { frame } of calls) frames.add(frame);
    if (calls.length) bytes += stack.bytes;
  }
  return { bytes, frames: new Set([...frames].sort((a, b) => b.bytes - a.bytes)) };
}

// The ranks of all its sites, as site_holders in labels.c writes those of one.
function flameHolders(frame) {
  const text = [...new Set(frame.holders.map(([step]) => step))].map((step) => {
    const list = frame.holders.filter((holder) => holder[0] === step).map((holder) => holder[1]).join();
    const ranges = [];
    for (const [low, high] of rangesOf(list).sort((a, b) => a[0] - b[0])) {
      if (ranges.length && low <= ranges.at(-1)[1] + 1) ranges.at(-1)[1] = Math.max(ranges.at(-1)[1], high);
      else ranges.push([low, high]);
    }
    return ranges.slice(0, MOST_RANGES).map(([low, high]) => (low < high ? `${low}-${high}` : low)).join() +
      (ranges.length > MOST_RANGES || list.includes("…") ? ",…" : "") + (step && ` of ${step}`);
  }).join("; ");
  return text && `in rank${/^\d+[-,]|;/.test(text) ? "s" : ""} ${text}`;
}

function flameShare(bytes, root) {
  return `${sizeText(bytes)}, ${(100 * bytes / (root.bytes || 1)).toFixed(1)}%`;
}

function flameTip(frame, root, ofAllRanks) {
  const lines = [...frame.lines].sort((a, b) => b[1] - a[1]);
  const text = lines.length === 1 ? [lines[0][0]] : [frame.name];
  text.push(flameShare(frame.bytes, root) + (frame.mpi ? `; MPI holds ${sizeText(frame.mpi)}` : ""));
  if (frame.holders.length) text.push(ofAllRanks ? flameHolders(frame) : `in ${root.name}`);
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
  const stops = (chart) => rowsOf(chart)[0];
  const move = (index) => {
    times.selectedIndex = index;
    times.dispatchEvent(new Event("change"));
  };
  for (const chart of charts) {
    const line = chart.appendChild(chart.querySelector(".cursor").cloneNode());
    const mark = () => line.setAttribute("transform", `translate(${stops(chart)[times.selectedIndex].x} 0)`);
    line.setAttribute("class", "chosen");
    chart.style.cursor = "pointer";
    chart.addEventListener("click", (event) => {
      const { x } = pointIn(chart, event);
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
  const times = element("select", { ariaLabel: "Time", ...NOT_RESTORED });
  const ranks = element("select", { ariaLabel: "Rank", ...NOT_RESTORED });
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search frames", ...NOT_RESTORED });
  const next = element("button", { type: "button", textContent: "Next match" });
  const found = element("output");
  const bar = element("div", { className: "filter" });
  const graph = element("div", { className: "frames" });
  const legend = element("p", { className: "note" });
  let root, zoomed, matches, visited;
  let rank = moments.find(({ first }) => first).views.find(({ first }) => first).name;

  const tip = (frame) => flameTip(frame, root, ranks.selectedIndex === 0);
  const buttonOf = (frame) => [...graph.children].find((button) => button.frame === frame);

  function draw() {
    const buttons = [];
    let rows = 0;
    const place = (frame, left, width, row) => {
      const button = element("button", {
        type: "button", className: matches.frames.has(frame) ? "c3 match" : flameColour(frame), frame,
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
  }

  function find() {
    matches = flameSearch(root, search.value.trim());
    visited = 0;
    next.hidden = matches.frames.size === 0;
    found.textContent = !search.value.trim() ? "" : `Found: ${flameShare(matches.bytes, root)}` +
      (root.rest > 0 ? `; ${sizeText(root.rest)} in smaller sites is not searched` : "");
    draw();
  }

  function zoom(frame) {
    zoomed = frame;
    draw();
    buttonOf(frame).focus({ preventScroll: true });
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
    find();
  }

  times.append(...moments.map(({ name, first }) => element("option", { textContent: name, selected: first })));
  times.addEventListener("change", choose);
  ranks.addEventListener("change", () => {
    rank = ranks.value;
    choose();
  });
  search.addEventListener("input", find);
  search.addEventListener("keydown", ({ key }) => key === "Enter" && !next.hidden && next.click());
  next.addEventListener("click", () => {
    zoomed = [...matches.frames][visited++ % matches.frames.size];
    draw();
    buttonOf(zoomed).scrollIntoView({ block: "nearest" });
  });
  graph.addEventListener("click", ({ target }) => target.frame && zoom(target.frame));
  graph.addEventListener("keydown", ({ key }) => key === "Escape" && zoom(root));
  graph.addEventListener("focusin", ({ target }) => {
    const box = target.getBoundingClientRect();
    showTip(tip(target.frame), box.left, box.bottom);
  });
  graph.addEventListener("focusout", () => showTip("", 0, 0));
  addEventListener("pointermove", ({ target, clientX, clientY }) => {
    if (target.parentNode === graph) showTip(tip(target.frame), clientX, clientY);
  });
  for (const [className, textContent] of [["c0", "application"], ["c1", "MPI"], ["c7", "no call stack"]])
    legend.append(element("span", { className, textContent }));
  legend.append("Click a frame to zoom in, and one above it to zoom out.");
  bar.append(ranks, search, next, found);
  if (moments.length > 1) {
    ranks.after(times);
    legend.append(" Click the chart above, or use the arrow keys on it, for another time.");
    followChart(source.parentNode.previousElementSibling, times);
  }
  source.after(bar, graph, legend);
  choose();
}

addEventListener("DOMContentLoaded", () => document.querySelectorAll(".flame script").forEach(addFlame));
