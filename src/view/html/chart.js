// Gives a chart's values, to the pointer and to the keyboard. The charts are drawn, and their
// figures formatted, in C. Text reaches the page only through textContent.
"use strict";

const parsed = new WeakMap();
const places = new WeakMap(); // where the keyboard is in each chart

// A chart's values, in rows; see svg_start_row in svg.h. The kinds of row are "steps" and "line"
// for a series, "dots", "rules", and "cells" for bars or a row of a heat map.
function rowsOf(chart) {
  if (parsed.has(chart)) return parsed.get(chart);
  const plot = chart.querySelector(".plot");
  const place = (start, size, parts) => plot[start].baseVal.value + plot[size].baseVal.value * parts / 10000;
  const rows = [];
  for (const item of JSON.parse(chart.parentNode.querySelector("script").textContent)) {
    if (item.kind) {
      rows.push(Object.assign([], item, { isSeries: ["steps", "line"].includes(item.kind) }));
    } else {
      const row = rows.at(-1);
      const text = [row.name, ...item.slice(2)].filter(Boolean).join(row.isSeries ? ": " : "\n");
      row.push({ x: place("x", "width", item[0]), y: place("y", "height", item[1]), text });
    }
  }
  rows.find(({ kind }) => kind === "dots")?.sort((a, b) => a.x - b.x);
  return parsed.set(chart, rows.filter((row) => row.length)).get(chart);
}

function nearest(items, distance) {
  return items.reduce((a, b) => (Math.abs(distance(b)) < Math.abs(distance(a)) ? b : a));
}

// A spike is one pixel wide, so the highest sample near the pointer wins.
function sampleAt(samples, x) {
  const near = samples.filter((sample) => Math.abs(sample.x - x) <= 2);
  if (near.length) return nearest(near, (sample) => sample.y);
  if (x < samples[0].x || x > samples[samples.length - 1].x) return null;
  return samples.kind === "steps"
    ? samples[samples.findIndex((sample) => sample.x > x) - 1]
    : nearest(samples, (sample) => sample.x - x);
}

function showMarker(marker, x, y) {
  marker.setAttribute("transform", `translate(${x} ${y})`);
  marker.classList.add("shown");
}

function pointIn(chart, { clientX, clientY }) {
  return new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM().inverse());
}

// What has a title of its own, as a rule does, is left to the browser.
function describe(event) {
  const chart = event.target.closest?.(".chart");
  if (!chart || event.target.parentNode.querySelector(":scope > title")) return null;
  const { x, y } = pointIn(chart, event);
  const all = (wanted) => rowsOf(chart).filter(({ kind }) => kind === wanted).flat();
  const plot = chart.querySelector(".plot").getBBox();
  if (event.target.matches(".dot")) return nearest(all("dots"), (dot) => Math.hypot(dot.x - x, dot.y - y)).text;
  if (rowsOf(chart)[0]?.kind === "cells" && y >= plot.y && y <= plot.y + plot.height) {
    return nearest(all("cells"), (cell) => 1000 * Math.abs(cell.y - y) + Math.abs(cell.x - x)).text;
  }
  const samples = rowsOf(chart).map((row) => row.isSeries && sampleAt(row, x)).filter(Boolean);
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
