// The keyboard. A key clicks the element that names it in `data-key`, and j and k step through the page's items.

import { focusItem, remember } from "./place.js";

const SIGNS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
const shown = (selector) => [...document.querySelectorAll(selector)].filter((item) => item.offsetParent);

function items() {
  const marked = shown("[data-item]");
  return marked.length ? marked : shown("main .card:not(.card .card, aside)");
}

function step(by) {
  const all = items();
  const below = document.querySelector(".top").offsetHeight;
  const inView = (item) => item.getBoundingClientRect().bottom > below && item.getBoundingClientRect().top < innerHeight;
  const current = all.findLastIndex((item) => item.contains(document.activeElement) && inView(item));
  const next = current < 0 ? all.find((item) => item.getBoundingClientRect().bottom > below) : all[current + by];
  if (!next) return;
  focusItem(next);
  next.scrollIntoView({ block: next.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
  remember({ item: all.indexOf(next) });
}

export function listShortcuts() {
  const list = document.querySelector(".shortcuts");
  const [, stepping] = list.children;
  stepping.hidden = !items().length;
  const controls = [...document.querySelectorAll("[data-key]")];
  const ofThisPageFirst = controls.sort((one, other) => !one.closest("main") - !other.closest("main"));
  const rows = [...new Map(ofThisPageFirst.map((control) => [control.dataset.key, control]))].map(([keys, control]) => {
    const row = Object.assign(stepping.cloneNode(true), { hidden: false });
    const caps = keys.split(" ").map((key) => Object.assign(document.createElement("kbd"), { textContent: SIGNS[key] ?? key }));
    row.firstElementChild.replaceChildren(...caps);
    row.lastElementChild.textContent = control.ariaLabel ?? control.textContent;
    return row;
  });
  list.replaceChildren(list.firstElementChild, stepping, ...rows);
}

let prefix = "";
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!key || key === "Shift" || target.closest("dialog[open]")) return;
  if (key === "Escape") for (const menu of document.querySelectorAll("details.menu")) menu.open = false;
  if (target.matches("input, textarea, select")) {
    if (key !== "Escape") return;
    event.preventDefault(); // A search field would clear itself.
    return target.blur();
  }
  // Many keyboards type [ and ] with Option, or with AltGr, which Windows reports as Ctrl and Alt.
  const typedWithAlt = event.altKey && /^[^\p{L}\p{N}]$/u.test(key);
  if (event.metaKey || ((event.ctrlKey || event.altKey) && !typedWithAlt)) return;
  const keys = prefix + key;
  prefix = keys === "g" ? "g " : "";
  const control = document.querySelector(`[data-key="${CSS.escape(keys)}"]`);
  if (control) control.click();
  else if (keys === "j" || keys === "k") step(keys === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

// A thread's items come and go as it loads, and it finds its own place.
if (history.state?.item !== undefined && !document.getElementById("thread")) {
  const item = items()[history.state.item];
  if (item) focusItem(item);
}
