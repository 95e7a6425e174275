// Sorts and filters the tables, and sets them and flags for a narrow screen. Without a script the
// tables are in their first order.

const FILTERED_FROM = 6; // rows
const LABELLED_FROM = 4; // columns
const NOT_RESTORED = { autocomplete: "off" }; // or Back sets a control, but not what it controls
const collator = new Intl.Collator("en", { numeric: true });

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function literal(text) {
  return text.replace(/\W/g, "\\$&");
}

// "1,4-7" as [[1, 1], [4, 7]].
function rangesOf(list) {
  return list.split(",").map((part) => part.split("-").map(Number))
    .map(([low, high = low]) => [low, high]).filter(([low, high]) => low <= high);
}

// See write_cell in page.c.
function keyOf(cell) {
  const text = cell?.textContent.trim() ?? "-";
  return { text, number: Number(cell?.dataset.key ?? (/^\d+$/.test(text) ? text : NaN)) };
}

function isSum(row) {
  return row.matches(".rest, .total");
}

// In either direction: numbers, then words, then what is unknown.
function compareKeys(a, b, sign) {
  const kind = (key) => (key.text === "-" ? 2 : Number(Number.isNaN(key.number)));
  return kind(a) - kind(b) ||
    sign * (kind(a) === 0 ? a.number - b.number : collator.compare(a.text, b.text));
}

// Numbers start with the largest. A third press brings back the first order. Sums stay last.
function sortBy(heading, body, rows) {
  const orders = ["ascending", "descending"];
  if (heading.classList.contains("n")) orders.reverse();
  const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
  const keyed = rows.map((row) => ({ row, isSum: isSum(row), key: keyOf(row.cells[heading.cellIndex]) }));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  if (order) {
    heading.setAttribute("aria-sort", order);
    keyed.sort((a, b) => (a.isSum || b.isSum ? a.isSum - b.isSum
      : compareKeys(a.key, b.key, order === "ascending" ? 1 : -1)));
  }
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

// The ways in which a cell can have a word, the strictest first: as its name, with or without a
// domain or ".default"; as a number in a range, such as "0-3" or "n[1-4]"; or anywhere.
function cellTests(word, inOneColumn) {
  const [, stem, list] = word.match(/^(.*?)\[?(\d+(?:[-,]\d+)*)\]?$/) ?? [];
  const isName = (cell) => cell === word || cell.startsWith(`${word}.`);
  const isPart = (cell) => cell.includes(word);
  if (!list) return [isName, isPart];
  const wanted = rangesOf(list);
  const numbers = stem ? new RegExp(`(?<![a-z\\d])${literal(stem)}(\\d+)`, "g")
    : /(?:^|^rank |; )(\d[\d,-]*)(?=$|[;_]| o[fn] )/g;
  const isInRange = (cell) => [...cell.matchAll(numbers)].flatMap((match) => rangesOf(match[1]))
    .some(([low, high]) => wanted.some(([from, to]) => from <= high && low <= to));
  return stem ? [isName, isInRange, isPart] : inOneColumn ? [isInRange] : [isInRange, isPart];
}

// Which rows have every word, each in the strictest way that any row has it. A heading before a
// word names its column, and a number alone is a rank if the table has ranks.
function matchRows(query, headings, texts) {
  const words = query.toLowerCase().match(/\S+/g) ?? [];
  const columns = headings.map((heading, i) => {
    const name = heading.textContent.toLowerCase();
    return (name === "ranks" && !heading.matches(".n")) || /^rank \d+ o/.test(texts[0][i]) ? "rank" : name;
  });
  let kept = texts.map(() => true);
  while (words.length) {
    const name = columns.includes(words[0]) && words.length > 1 ? words.shift() : null;
    const word = words.shift();
    const column = columns.indexOf(name ?? (/^\d[\d,-]*$/.test(word) ? "rank" : null));
    const has = (test) => (cells) => (column < 0 ? cells.some(test) : test(cells[column]));
    const passes = cellTests(word, column >= 0).map(has).find((test) => texts.some(test));
    kept = kept.map((isKept, i) => isKept && passes?.(texts[i]));
  }
  return kept;
}

// Rows that start hidden are folded into the row ".rest", until a filter or "Show all" needs them.
function addFilter(table, allRows) {
  const input = element("input", {
    type: "search", placeholder: "Filter", ariaLabel: "Filter rows", ...NOT_RESTORED,
    title: "A word, a name, or a range: n1, n[1-4], rank 0-3, user ida",
  });
  const rows = allRows.filter((row) => !isSum(row));
  const folded = new Set(rows.filter((row) => row.hidden));
  const unfold = element("button", { type: "button", textContent: "Show all", hidden: folded.size === 0 });
  const count = element("output");
  const bar = element("div", { className: "filter" });
  let texts;
  const update = () => {
    const isFiltered = input.value.trim() !== "";
    if (isFiltered) texts ??= rows.map((row) => Array.from(row.cells, (cell) => cell.textContent.trim().toLowerCase()));
    const kept = isFiltered ? matchRows(input.value, [...table.tHead.rows[0].cells], texts)
      : rows.map((row) => unfold.hidden || !folded.has(row));
    const shown = kept.filter(Boolean).length;
    rows.forEach((row, i) => { row.hidden = !kept[i]; });
    if (folded.size) table.querySelector(".rest").hidden = isFiltered || unfold.hidden;
    count.textContent = `${shown < rows.length ? `${shown} of ` : ""}${rows.length} rows`;
  };
  input.addEventListener("input", update);
  unfold.addEventListener("click", () => {
    unfold.hidden = true;
    update();
  });
  bar.append(input, unfold, count);
  table.parentNode.before(bar);
  update();
}

// On a phone a row of many columns wraps, and each of its cells repeats its heading.
function labelCells(table, rows) {
  const labels = Array.from(table.tHead.rows[0].cells, (heading) => heading.textContent);
  if (labels.length < LABELLED_FROM) return;
  table.classList.add("labelled");
  for (const row of rows) {
    [...row.cells].forEach((cell, i) => cell.textContent.trim() && cell.setAttribute("data-label", labels[i]));
  }
}

// A browser would break a flag at a hyphen, or between a short one and its value.
function keepFlagsWhole() {
  const flag = /(?<![\w-])(--[a-z]\S{1,32}|-[A-Za-z] \S{1,32})/;
  const nodes = [...document.querySelectorAll("h2, p, dd, td, .command")].flatMap((owner) => [...owner.childNodes]);
  for (const node of nodes.filter(({ data }) => data && flag.test(data))) {
    node.replaceWith(...node.data.split(flag).map((textContent, i) =>
      (i % 2 ? element("code", { textContent }) : textContent)));
  }
}

addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll("table")) {
    const body = table.tBodies[0];
    const rows = Array.from(body?.rows ?? []);
    table.parentNode.tabIndex = 0; // to scroll it
    if (rows.length >= FILTERED_FROM) addFilter(table, rows);
    labelCells(table, rows);
    for (const heading of rows.length > 1 ? table.tHead.rows[0].cells : []) {
      const button = element("button", { type: "button", textContent: heading.textContent });
      button.addEventListener("click", () => sortBy(heading, body, rows));
      heading.replaceChildren(button);
    }
  }
  keepFlagsWhole();
});

addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  for (const unfold of document.querySelectorAll(".filter:has(+ .table) button")) unfold.click();
});
