// The Tidy pages: one action at a time, and the model's progress.

import { fetchPage } from "./fetching.js";

const main = document.querySelector("main");
const work = document.getElementById("work");
let edited = false;

function setBusy(busy) {
  main.setAttribute("aria-busy", busy);
  for (const button of main.querySelectorAll("form button")) button.disabled = busy;
}

async function followWork() {
  const page = await fetchPage("/tidy/work").catch(() => null);
  const fresh = page?.getElementById("work");
  if (fresh) work.firstElementChild.replaceChildren(...fresh.firstElementChild.children);
  if (fresh || !page) setTimeout(followWork, 700);
  else if (edited || main.ariaBusy === "true") work.remove(); // A reload would lose the owner's edits or action.
  else location.reload();
}

// Later, since a button that is disabled at once no longer says where its form goes.
main.addEventListener("submit", () => setTimeout(setBusy, 0, true));
main.addEventListener("input", () => (edited = true));
addEventListener("pageshow", () => setBusy(false));
if (work) followWork();
