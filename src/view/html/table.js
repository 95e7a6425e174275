// Sorts and filters the tables. Without a script they are whole, in their first order.
"use strict";

const FILTERED_FROM = 6; // rows
const collator = new Intl.Collator("en", { numeric: true });

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

// See write_cell in page.c.
function keyOf(cell) {
  const text = cell?.textContent.trim() ?? "-";
  return { text, number: Number(cell?.dataset.key ?? (/^\d+$/.test(text) ? text : NaN)) };
}

// In either direction: numbers, then words, then what is unknown.
function compareKeys(a, b, sign) {
  const kind = (key) => (key.text === "-" ? 2 : Number(Number.isNaN(key.number)));
  return kind(a) - kind(b) ||
    sign * (kind(a) === 0 ? a.number - b.number : collator.compare(a.text, b.text));
}

// Numbers start with the largest. A third press brings back the first order.
function sortBy(heading, body, rows) {
  const orders = ["ascending", "descending"];
  if (heading.classList.contains("n")) orders.reverse();
  const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
  const keyed = rows.map((row) => ({ row, key: keyOf(row.cells[heading.cellIndex]) }));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  if (order) {
    heading.setAttribute("aria-sort", order);
    keyed.sort((a, b) => compareKeys(a.key, b.key, order === "ascending" ? 1 : -1));
  }
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

// A row stays if it has every word.
function addFilter(frame, rows) {
  const input = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter rows" });
  const count = element("output", { textContent: `${rows.length} rows` });
  const bar = element("div", { className: "filter" });
  let texts;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    texts ??= rows.map((row) => Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase());
    rows.forEach((row, i) => { row.hidden = !words.every((word) => texts[i].includes(word)); });
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = `${shown < rows.length ? `${shown} of ` : ""}${rows.length} rows`;
  });
  bar.append(input, count);
  frame.before(bar);
}

addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll("table")) {
    const body = table.tBodies[0];
    const rows = Array.from(body?.rows ?? []);
    table.parentNode.tabIndex = 0; // to scroll it
    if (rows.length >= FILTERED_FROM) addFilter(table.parentNode, rows);
    for (const heading of rows.length > 1 ? table.tHead.rows[0].cells : []) {
      const button = element("button", { type: "button", textContent: heading.textContent });
      button.addEventListener("click", () => sortBy(heading, body, rows));
      heading.replaceChildren(button);
    }
  }
});

addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
});
