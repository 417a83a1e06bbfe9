// A thread: loads more as you scroll, takes in new messages, and folds long ones.

import { fetchPage, isPlainClick } from "./fetching.js";
import { updater } from "./live.js";

const REVISED = 15; // How many of the last messages may still change, as by a tool's result or an undo.
const thread = document.getElementById("thread");
const list = thread.querySelector("ol");
const served = new Map([...list.children].map((item) => [item.id, item.innerHTML]));
const pager = (page, rel) => page.querySelector(`#thread .pager[rel=${rel}]`);
const nearby = new IntersectionObserver(
  (seen) => seen.forEach(({ isIntersecting, target }) => isIntersecting && load(target)),
  { rootMargin: "800px" },
);

function merge(page, before = null) {
  for (const item of [...page.querySelectorAll("#thread > ol > li")].reverse()) {
    const known = document.getElementById(item.id);
    if (!known) list.insertBefore(item, before);
    else if (served.get(item.id) !== item.innerHTML && !known.querySelector(".focused")) known.replaceWith(item);
    served.set(item.id, item.innerHTML);
    before = document.getElementById(item.id);
  }
  if (list.children.length) thread.querySelector(".empty")?.remove();
}

function takePager(page, rel) {
  const fresh = pager(page, rel);
  pager(document, rel)?.remove();
  if (!fresh) return rel === "next" && thread.querySelector(".to-end")?.remove();
  list[rel === "next" ? "after" : "before"](fresh);
  if (rel === "next") nearby.observe(fresh);
}

async function load(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const page = await fetchPage(link.href);
    const first = list.firstElementChild;
    const top = first.getBoundingClientRect().top;
    merge(page, link.rel === "prev" ? first : null);
    takePager(page, link.rel);
    scrollBy(0, first.getBoundingClientRect().top - top);
  } catch {
    link.ariaBusy = null; // The link stays, for another try.
  }
}

thread.addEventListener("click", (event) => {
  const [link, more] = [event.target.closest(".pager"), event.target.closest(".more")];
  if (link && isPlainClick(event)) {
    event.preventDefault();
    load(link);
  } else if (more) {
    const folded = more.previousElementSibling.classList.toggle("folded");
    [more.textContent, more.dataset.other, more.ariaExpanded] = [more.dataset.other, more.textContent, !folded];
    if (folded) more.scrollIntoView({ block: "nearest" });
  }
});

let following = false; // Whether the thread's end was on the page when its update was asked for.
updater.address = () => {
  const address = new URL(thread.dataset.address, location.href);
  const anchor = [...list.children].at(-REVISED);
  if (anchor) address.searchParams.set("after", anchor.id.slice(2));
  following = !pager(document, "next");
  return anchor || !pager(document, "prev") ? address : `${address}${address.search ? "&" : "?"}last=1`;
};
updater.apply = (page) => {
  if (!following) return;
  const atEnd = scrollY > 0 && innerHeight + scrollY > document.documentElement.scrollHeight - 120;
  merge(page);
  takePager(page, "next");
  if (atEnd) scrollTo(0, document.documentElement.scrollHeight);
};

thread.querySelector(".focused")?.scrollIntoView({ block: "start" });
if (pager(document, "next")) nearby.observe(pager(document, "next"));
