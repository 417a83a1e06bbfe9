// A page that was opened from a hit marks the hit's words, and brings the best place into view.

const words = new URLSearchParams(location.search).getAll("mark").filter((word) => /[\p{L}\p{N}\p{So}]/u.test(word));
const within = document.querySelector("#thread .focused, #preview.open");
const NEAR = 200; // Characters.

function pattern() {
  // An index word ends where letters do, except in scripts that have no spaces.
  const spaced = "[\\p{Script=Latin}\\p{Script=Cyrillic}\\p{Script=Greek}\\p{N}]";
  const [first, last] = [new RegExp(`^${spaced}`, "u"), new RegExp(`${spaced}$`, "u")];
  // What stood between a phrase's words may have been markup, or be an escape here.
  const escaped = (word) =>
    word.split(/[^\p{L}\p{N}\p{M}\p{So}]+/u).filter(Boolean).join("(?:[^\\p{L}\\p{N}]|\\\\[nt]){0,40}");
  const whole = (word) =>
    `${first.test(word) ? `(?:(?<!${spaced})|(?<=\\\\[nt]))` : ""}${escaped(word)}${last.test(word) ? `(?!${spaced})` : ""}`;
  return new RegExp(words.toSorted((a, b) => b.length - a.length).map(whole).join("|"), "giu");
}

// Markup may part a phrase, so all of the text is searched as one, and each piece is marked.
function markAll() {
  const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  while (walker.nextNode()) {
    if (walker.currentNode.parentElement.closest("summary, footer, button, textarea, [hidden]")) continue;
    nodes.push({ node: walker.currentNode, start: text.length, end: text.length + walker.currentNode.length });
    text += walker.currentNode.data;
  }
  const places = [...text.matchAll(pattern())].slice(0, 500).map((found) => ({ at: found.index, word: found[0] }));
  for (const place of places.toReversed()) {
    const placeEnd = place.at + place.word.length;
    for (const { node, start, end } of nodes.filter(({ start, end }) => start < placeEnd && end > place.at).reverse()) {
      const range = new Range();
      range.setStart(node, Math.max(place.at, start) - start);
      range.setEnd(node, Math.min(placeEnd, end) - start);
      place.mark = document.createElement("mark");
      range.surroundContents(place.mark);
    }
  }
  return places;
}

function reveal(mark) {
  for (let fold = mark.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  mark.scrollIntoView({ block: "center", inline: "center" });
}

if (words.length && within) {
  const places = markAll();
  const variety = ({ at }) =>
    new Set(places.filter((other) => other.at >= at && other.at < at + NEAR).map(({ word }) => word.toLowerCase())).size;
  const best = places.reduce((best, place) => (variety(place) > variety(best) ? place : best), places[0]);
  // On Back and reload the reader's own place is restored. Otherwise this follows the jump to the address's anchor.
  if (best && performance.getEntriesByType("navigation")[0]?.type === "navigate") {
    reveal(best.mark);
    addEventListener("load", () => requestAnimationFrame(() => reveal(best.mark)));
  }
}
