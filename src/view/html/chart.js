// Gives a chart's values, to the pointer and to the keyboard. The charts are drawn, and their
// figures formatted, in C. Text reaches the page only through textContent.
"use strict";

const parsed = new WeakMap();
const places = new WeakMap(); // where the keyboard is in each chart

function once(key, parse) {
  if (!parsed.has(key)) parsed.set(key, parse(key));
  return parsed.get(key);
}

// What both drawings of a chart need is in the wide one only.
function wideTwin(chart) {
  return chart.parentNode.querySelector(".wide");
}

function dotsOf(chart) {
  return once(chart.classList, () => [...chart.querySelectorAll(".dot:not(.key)")]);
}

// Dots, bars and rules have a title. It is taken away, or the browser would show it as well.
function titleOf(owner) {
  return once(owner, () => {
    const chart = owner.closest(".chart");
    if (chart.matches(".narrow") && owner.matches(".dot")) {
      return titleOf(dotsOf(wideTwin(chart))[dotsOf(chart).indexOf(owner)]);
    }
    const title = owner.querySelector(":scope > title");
    title?.remove();
    return title?.textContent.trim();
  });
}

// See write_readout in plot.c.
function samplesOf(series) {
  return once(series.dataset, (data) => data.values.split(";").map((sample) => {
    const [x, when, value, y] = sample.split("|");
    const text = `${data.name}: ${value} (${"holds" in data ? "from" : "at"} ${when})`;
    return { x: +x, y: +y, text };
  }));
}

// See write_readout in heatmap.c.
function cellsOf(map) {
  return once(map, () => {
    const box = map.getBBox();
    const { columns, rows } = JSON.parse(map.closest("figure").querySelector("script").textContent);
    return rows.map((row, down) => row.cells.map((cell, across) => ({
      x: box.x + ((across + 0.5) * box.width) / columns.length,
      y: box.y + ((down + 0.5) * box.height) / rows.length,
      text: `${row.name}\n${columns[across]}\n${cell}`,
    })));
  });
}

function nearest(items, distance) {
  return items.reduce((a, b) => (Math.abs(distance(b)) < Math.abs(distance(a)) ? b : a));
}

// A spike is one pixel wide, so the highest sample near the pointer wins.
function sampleAt(series, x) {
  const samples = samplesOf(series);
  const near = samples.filter((sample) => Math.abs(sample.x - x) <= 2);
  if (near.length) return nearest(near, (sample) => sample.y);
  if (x < samples[0].x || x > samples[samples.length - 1].x) return null;
  return "holds" in series.dataset
    ? samples[samples.findIndex((sample) => sample.x > x) - 1]
    : nearest(samples, (sample) => sample.x - x);
}

function showMarker(marker, x, y) {
  marker.setAttribute("transform", `translate(${x} ${y})`);
  marker.classList.add("shown");
}

function describe(event) {
  const chart = event.target.closest?.(".chart");
  if (!chart) return null;
  const { x, y } = new DOMPoint(event.clientX, event.clientY)
    .matrixTransform(chart.getScreenCTM().inverse());
  if (event.target.matches(".map")) {
    return nearest(nearest(cellsOf(event.target), (row) => row[0].y - y), (cell) => cell.x - x).text;
  }
  const owner = event.target.closest(".dot:not(.key), g");
  if (owner && titleOf(owner)) return titleOf(owner);
  const samples = [...chart.querySelectorAll("[data-values]")]
    .map((series) => sampleAt(series, x)).filter(Boolean);
  if (samples.length) showMarker(chart.querySelector(".cursor"), x, 0);
  return samples.map((sample) => sample.text).join("\n");
}

function hideTip() {
  for (const marker of document.querySelectorAll(".shown")) marker.classList.remove("shown");
  showTip("", 0, 0);
}

// It scrolls with the page, so it leaves the screen with its chart.
function showTip(text, x, y) {
  const tip = document.getElementById("tip");
  if (!tip) return;
  const place = (at, size, room) => (at + size + 32 < room ? at + 14 : Math.max(0, at - size - 14));
  tip.textContent = text ?? "";
  tip.style.left = "0";
  tip.style.top = `${text ? scrollY + place(y, tip.offsetHeight, innerHeight) : 0}px`;
  tip.style.left = `min(${place(x, tip.offsetWidth, innerWidth)}px, 100% - ${tip.offsetWidth + 1}px)`;
}

function point(event) {
  hideTip();
  showTip(describe(event), event.clientX, event.clientY);
}

// Every value of a chart, in rows: one for each row of a heat map or line, one of the dots, and
// one of the bars or rules.
function rowsOf(chart) {
  return once(chart, () => {
    const all = (selector) => [...chart.querySelectorAll(selector)];
    const stop = (shape, owner) => {
      const box = shape.getBBox();
      return { x: box.x + box.width / 2, y: box.y + box.height / 2, text: titleOf(owner) };
    };
    return [
      ...all(".map").flatMap(cellsOf),
      ...all("[data-values]").map(samplesOf),
      dotsOf(chart).map((dot) => stop(dot, dot)).sort((a, b) => a.x - b.x),
      all(".bar, .rule").map((shape) => stop(shape, shape.parentNode)),
    ].filter((row) => row.length);
  });
}

function showPlace(chart, hint = "") {
  const { row, index } = places.get(chart);
  const { x, y, text } = rowsOf(chart)[row][index];
  const onScreen = () => new DOMPoint(x, y).matrixTransform(chart.getScreenCTM());
  hideTip();
  showMarker(chart.querySelector(".ring"), x, y);
  if (onScreen().y < 0 || onScreen().y > innerHeight) scrollBy(0, onScreen().y - innerHeight / 2);
  showTip(text + hint, onScreen().x, onScreen().y);
}

function focus({ target: chart }) {
  if (!rowsOf(chart).length) return;
  if (!places.has(chart)) {
    const ring = chart.appendChild(document.createElementNS(chart.namespaceURI, "circle"));
    ring.setAttribute("class", "ring");
    ring.setAttribute("r", 7);
    places.set(chart, { row: 0, index: 0 });
  }
  if (chart.matches(":focus-visible")) showPlace(chart, "\nThe arrow keys give other values.");
}

function press(event) {
  const chart = event.currentTarget;
  const place = places.get(chart);
  const rows = rowsOf(chart);
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const along = {
    ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity,
  }[event.key] ?? down;
  const within = (index, list) => Math.max(0, Math.min(index, list.length - 1));
  if (event.key === "Escape") hideTip();
  if (!place || !along || event.altKey || event.ctrlKey || event.metaKey) return;
  if (down && rows.length > 1) {
    const { x } = rows[place.row][place.index];
    place.row = within(place.row + down, rows);
    place.index = rows[place.row].indexOf(nearest(rows[place.row], (stop) => stop.x - x));
  } else {
    place.index = within(place.index + along, rows[place.row]);
  }
  event.preventDefault();
  showPlace(chart);
}

addEventListener("DOMContentLoaded", () => {
  const tip = document.body.appendChild(document.createElement("div"));
  tip.id = "tip";
  tip.setAttribute("role", "status");
  for (const chart of document.querySelectorAll(".chart")) {
    chart.tabIndex = 0;
    chart.setAttribute("role", "application"); // a screen reader then passes the arrow keys on
    chart.addEventListener("focus", focus);
    chart.addEventListener("blur", hideTip);
    chart.addEventListener("keydown", press);
  }
});
addEventListener("pointermove", point);
addEventListener("pointerdown", point);
