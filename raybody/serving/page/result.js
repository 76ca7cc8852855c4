// The picked person's body, measurements and downloads.
import { $, element, pointAt } from "./dom.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer($("body"));
const cards = document.querySelectorAll(".result");

export function showResult({ row, table, files }, glb) {
  $("measurements").replaceChildren(...table.lines.map(tableRow));
  $("notes").replaceChildren(...table.notes.map((note) => element("li", { textContent: note })));
  $("model").textContent = `Model ${row.model_id}.`;
  for (const link of $("downloads").children) {
    pointAt(link, "href", files[link.id]);
    link.download = files[link.id].name;
  }
  for (const card of cards) card.hidden = false;
  viewer.show(glb);
}

export function hideResult() {
  for (const card of cards) card.hidden = true;
  for (const link of $("downloads").children) pointAt(link, "href", null);
  $("measurements").replaceChildren();
}

/** An out-of-date result is dimmed, and cannot be downloaded. */
export function markStale(isStale) {
  for (const card of cards) card.classList.toggle("stale", isStale);
  $("clip-downloads").classList.toggle("stale", isStale);
  $("downloads").inert = $("clip-downloads").inert = isStale;
}

function tableRow({ name, estimate, range }) {
  const row = element("tr");
  row.append(element("th", { scope: "row", textContent: name }));
  for (const text of [estimate, range]) row.insertCell().textContent = text;
  return row;
}
