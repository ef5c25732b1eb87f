// Sorting and filtering. The page is whole without them.
"use strict";
const UNITS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, B: 1, kB: 1e3, MB: 1e6, GB: 1e9 };
const words = new Intl.Collator("en", { numeric: true });

// The first number of a figure, in its base unit. NaN where there is none.
function quantity(text) {
  const unit = text.match(/ (ns|us|ms|s|B|kB|MB|GB)\b/);
  return parseFloat(text.replaceAll(",", "")) * (unit ? UNITS[unit[1]] : 1);
}

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, text, value: header.classList.contains("n") ? quantity(text) : NaN };
  });
  // A status in place of a figure goes last in either direction.
  rows.sort((a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value || words.compare(a.text, b.text)));
  body.append(...rows.map((entry) => entry.row));
}

for (const header of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  header.addEventListener("click", () => sortBy(header));
}

let unfolded = [];
function unfold(selector) {
  for (const details of unfolded) details.open = false;
  unfolded = selector ? [...document.querySelectorAll(`${selector}:not([open])`)] : [];
  for (const details of unfolded) details.open = true;
}

const filter = document.getElementById("filter");
const items = [...document.querySelectorAll("tbody tr, .item")].map((element) => {
  const texts = element.cells ? [...element.cells].map((cell) => cell.textContent) : [element.textContent];
  return { element, text: texts.join(" ").toLowerCase() };
});
function applyFilter() {
  const wanted = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { element, text } of items) element.hidden = !wanted.every((word) => text.includes(word));
  // A pivot has the configurations in its header.
  for (const { tHead, tBodies } of document.querySelectorAll("table")) {
    const inHeader = wanted.every((word) => tHead.textContent.toLowerCase().includes(word));
    if (inHeader && !tBodies[0].querySelector("tr:not([hidden])")) for (const row of tBodies[0].rows) row.hidden = false;
  }
  unfold(wanted.length ? "details.more" : null);
}
filter.hidden = false;
filter.addEventListener("input", applyFilter);
addEventListener("beforeprint", () => unfold("details"));
addEventListener("afterprint", applyFilter);
