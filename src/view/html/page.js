// Gives the values under the pointer. The charts are drawn, and their figures formatted, in C.
// Text reaches the page only through textContent.
"use strict";

const parsed = new WeakMap();

function once(element, parse) {
  if (!parsed.has(element)) parsed.set(element, parse(element));
  return parsed.get(element);
}

// Dots, bars and rules have a title. It is taken away, or the browser would show it as well.
function titleAt(target) {
  const owner = target.closest("circle, g");
  if (!owner) return null;
  return once(owner, () => {
    const title = owner.querySelector(":scope > title");
    title?.remove();
    return title?.textContent.trim();
  });
}

// A spike is one pixel wide, so the highest sample near the pointer wins.
function sampleAt(series, x) {
  const samples = once(series.dataset, (data) => data.values.split(";").map((text) => {
    const [left, when, value, top] = text.split("|");
    return { left: +left, when, value, top: +top };
  }));
  const near = samples.filter((sample) => Math.abs(sample.left - x) <= 2);
  if (near.length) return near.reduce((a, b) => (b.top < a.top ? b : a));
  if (x < samples[0].left || x > samples[samples.length - 1].left) return null;
  const next = samples.findIndex((sample) => sample.left > x);
  const [before, after] = [samples[next - 1], samples[next]];
  return "holds" in series.dataset || x - before.left < after.left - x ? before : after;
}

function linesAt(chart, x) {
  const lines = [];
  for (const series of chart.querySelectorAll("[data-values]")) {
    const sample = sampleAt(series, x);
    const word = "holds" in series.dataset ? "from" : "at";
    if (sample) lines.push(`${series.dataset.name}: ${sample.value} (${word} ${sample.when})`);
  }
  if (!lines.length) return null;
  const cursor = chart.querySelector(".cursor");
  cursor.setAttribute("transform", `translate(${x})`);
  cursor.classList.add("shown");
  return lines.join("\n");
}

// See write_readout in heatmap.c.
function cellAt(map, x, y) {
  const { left, top, width, rowHeight, columns, rows } =
    once(map, () => JSON.parse(map.textContent));
  const column = Math.floor(((x - left) / width) * columns.length);
  const row = rows[Math.floor((y - top) / rowHeight)];
  return row && column in columns ? `${row.name}\n${columns[column]}\n${row.cells[column]}` : null;
}

function describe(event) {
  const chart = event.target.closest?.(".chart");
  if (!chart) return null;
  const { x, y } = new DOMPoint(event.clientX, event.clientY)
    .matrixTransform(chart.getScreenCTM().inverse());
  const map = chart.querySelector("script");
  return titleAt(event.target) || (map ? cellAt(map, x, y) : linesAt(chart, x));
}

function point(event) {
  let tip = document.getElementById("tip");
  if (!tip) {
    tip = document.body.appendChild(document.createElement("div"));
    tip.id = "tip";
  }
  document.querySelector(".cursor.shown")?.classList.remove("shown");
  tip.textContent = describe(event) ?? "";
  tip.hidden = !tip.textContent;
  tip.style.left = "0";
  const place = (at, size, room) =>
    `${at + size + 32 < room ? at + 14 : Math.max(0, at - size - 14)}px`;
  tip.style.top = place(event.clientY, tip.offsetHeight, innerHeight);
  tip.style.left = place(event.clientX, tip.offsetWidth, innerWidth);
}

addEventListener("pointermove", point);
addEventListener("pointerdown", point);
