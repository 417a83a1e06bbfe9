// Keeps a page up to date: shows the import's progress, and replaces each [data-live] part that has changed.

import { fetchPage } from "./fetching.js";
import { placeInThread, replaceKeepingPlace, returnTo } from "./place.js";

const [BUSY_PAUSE, IDLE_PAUSE] = [300, 1000];
const main = document.querySelector("main");
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

// A thread replaces this, to fetch and merge its own latest messages.
export const updater = { address: () => location.href, apply: () => {} };

const isInUse = (part) =>
  part.querySelector("details.menu[open], :is(input, select, button):focus") ||
  (!getSelection().isCollapsed && getSelection().containsNode(part, true));

async function refresh() {
  const page = await fetchPage(updater.address());
  const place = placeInThread();
  let whole = true;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (!part || shown.get(fresh.id) === fresh.outerHTML) continue;
    if (isInUse(part)) {
      whole = false;
      continue;
    }
    shown.set(fresh.id, fresh.outerHTML);
    replaceKeepingPlace(part, fresh);
  }
  returnTo(place);
  updater.apply(page);
  if (whole) main.dataset.change = page.querySelector("main").dataset.change;
}

let wasImporting = false;
async function check() {
  const response = await fetch("/api/changes");
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const { change, progress, failure } = await response.json();
  document.getElementById("importing").hidden = !progress;
  if (progress) document.querySelector("#importing progress").value = progress[0] / progress[1];
  document.getElementById("failure").hidden = !failure;
  document.querySelector("#failure span span").textContent = failure;
  const behind = String(change) !== main.dataset.change || (wasImporting && !progress);
  if (main.dataset.change && behind) await refresh();
  wasImporting = Boolean(progress);
}

async function follow() {
  const began = performance.now();
  const before = main.dataset.change;
  let failed = false;
  if (!document.hidden) await check().catch(() => (failed = true));
  document.getElementById("offline").hidden = !failed;
  const pause = wasImporting || main.dataset.change !== before ? BUSY_PAUSE : IDLE_PAUSE;
  // A page that is dear to make is asked for less often, so that an import keeps the processor.
  setTimeout(follow, failed ? 5000 : Math.max(pause, (performance.now() - began) * 4));
}

setTimeout(follow, 250);
