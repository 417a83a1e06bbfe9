// A thread: loads more as you scroll, takes in new messages, and comes back to where you were.

import { fetchPage, isPlainClick } from "./fetching.js";
import { updater } from "./live.js";
import { openFolds, placeInThread, remember, reopen, replaceKeepingPlace, returnTo, unfold } from "./place.js";

const REVISED = 15; // How many of the last messages may still change, as by a tool's result or an undo.
const thread = document.getElementById("thread");
const list = thread.querySelector("ol");
const served = new Map([...list.children].map((item) => [item.id, item.innerHTML]));
const pager = (page, rel) => page.querySelector(`#thread .pager[rel=${rel}]`);
const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);
const nearby = new IntersectionObserver(
  (seen) => seen.forEach(({ isIntersecting, target }) => isIntersecting && load(target)),
  { rootMargin: "800px" },
);

// The message that the page opened at stays whole and marked.
function addressWith(parameters) {
  const address = new URL(thread.dataset.address, location.href);
  const all = { whole: new URLSearchParams(location.search).get("at"), ...parameters };
  for (const [name, value] of Object.entries(all)) if (value) address.searchParams.set(name, value);
  return address;
}

function merge(page, before = null) {
  const place = placeInThread();
  for (const item of [...page.querySelectorAll("#thread > ol > li")].reverse()) {
    const [known, html] = [document.getElementById(item.id), item.innerHTML];
    if (!known) list.insertBefore(item, before);
    else if (served.get(item.id) !== html && !known.querySelector("mark")) replaceKeepingPlace(known, item);
    served.set(item.id, html);
    before = document.getElementById(item.id);
  }
  if (list.children.length) thread.querySelector(".empty")?.remove();
  returnTo(place);
}

function takePager(page, rel) {
  const [fresh, place] = [pager(page, rel), placeInThread()];
  pager(document, rel)?.remove();
  if (fresh) {
    list[rel === "next" ? "after" : "before"](fresh);
    nearby.observe(fresh);
  }
  returnTo(place);
}

async function load(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const page = await fetchPage(link.href);
    merge(page, link.rel === "prev" ? list.firstElementChild : null);
    takePager(page, link.rel);
  } catch {
    link.ariaBusy = null; // The link stays, for another try.
  }
}

thread.addEventListener("click", (event) => {
  const [link, more] = [event.target.closest(".pager, .to-end"), event.target.closest(".more")];
  if (link && isPlainClick(event) && (link.rel || !pager(document, "next"))) {
    event.preventDefault();
    if (link.rel) load(link);
    else toEnd();
  } else if (more) {
    unfold(more.previousElementSibling, more.ariaExpanded !== "true");
    if (more.ariaExpanded !== "true") more.scrollIntoView({ block: "nearest" });
  }
});

let following = false; // Whether the thread's end was on the page when its update was asked for.
let atEnd = false;
updater.address = () => {
  const anchor = [...list.children].at(-REVISED);
  following = !pager(document, "next");
  atEnd = scrollY > 0 && !document.body.style.minHeight && innerHeight + scrollY > document.documentElement.scrollHeight - 120;
  return addressWith(anchor ? { after: anchor.id.slice(2) } : { last: pager(document, "prev") && 1 });
};
updater.apply = (page) => {
  if (!following) return;
  merge(page);
  takePager(page, "next");
  if (atEnd) toEnd();
};

function notePlace() {
  const folds = [...list.children].map((item) => [item.id, openFolds(item)]).filter(([, open]) => open.includes(true));
  remember({ place: scrollY > 0 ? placeInThread() : null, folds });
}

async function restore({ place, folds }) {
  if (!document.getElementById(place.id)) {
    const page = await fetchPage(addressWith({ near: place.id.slice(2) }));
    list.replaceChildren();
    merge(page);
    for (const rel of ["prev", "next"]) takePager(page, rel);
  }
  for (const [id, open] of folds) if (document.getElementById(id)) reopen(document.getElementById(id), open);
  returnTo(place);
}

async function begin() {
  history.scrollRestoration = "manual"; // The browser would go by pixels, of a page that had more messages then.
  const saved = history.state;
  if (!saved?.place) thread.querySelector(".focused")?.scrollIntoView({ block: "start" });
  // The browser jumps to the address's anchor until the page has loaded.
  if (document.readyState !== "complete") await new Promise((done) => addEventListener("load", done));
  if (saved?.place) await restore(saved).catch(() => {});
  for (const link of thread.querySelectorAll(".pager")) nearby.observe(link);
  let timer;
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(notePlace, 150);
  });
  for (const name of ["click", "beforeunload"]) addEventListener(name, notePlace);
  // WebKit brings a cached page back at an earlier place.
  let left;
  addEventListener("pagehide", () => (left = placeInThread()));
  addEventListener("pageshow", () => requestAnimationFrame(() => returnTo(left)));
}

begin();
