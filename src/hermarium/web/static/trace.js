// The trace pages: parts that load on demand, copying, and the sidebar's pins and filter.

import { fetchPage, isPlainClick } from "./fetching.js";
import { updater } from "./live.js";

const words = document.querySelector(".trace").dataset;

async function swap(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    link.closest("[data-part]").replaceWith((await fetchPage(link.href)).querySelector("[data-part]"));
  } catch {
    link.textContent = words.failure;
    link.ariaBusy = null;
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swaps]");
  if (!link || !isPlainClick(event)) return;
  event.preventDefault();
  swap(link);
});

document.addEventListener(
  "toggle",
  ({ target }) => {
    const link = target.open && target.querySelector(":scope > [data-part] > [data-on-open]");
    if (link) swap(link);
  },
  true,
);

// Browsers offer the clipboard only on localhost and over HTTPS.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copies], [data-copies-link]") : []) {
  const { copies, copiesLink } = button.dataset;
  const fetched = async () => {
    const response = await fetch(copies ?? copiesLink);
    if (!response.ok) throw new Error(response.statusText);
    return new Blob([copies ? await response.text() : (await response.json()).url], { type: "text/plain" });
  };
  button.hidden = false;
  button.addEventListener("click", async () => {
    const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": fetched() })]);
    button.textContent = await written.then(() => words.copied, () => words.failure);
  });
}

const list = document.getElementById("sessions");
const filter = document.querySelector(".sessions input");
// By address, each one's title and note, since a pinned session may be too old for the list.
const pins = () => JSON.parse(localStorage.getItem("trace-pins") ?? "{}");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
let listed = [...list.children];

function rowFor(address, [title, note]) {
  const link = element("a", { href: address });
  link.append(element("bdi", { textContent: title }), element("small", { textContent: note }));
  const row = element("li");
  row.append(link);
  return row;
}

function arrange() {
  const pinned = pins();
  const addressOf = (row) => row.querySelector("a")?.getAttribute("href");
  const absent = filter.value ? [] : Object.keys(pinned).filter((address) => !listed.some((row) => addressOf(row) === address));
  const rows = [...listed, ...absent.map((address) => rowFor(address, pinned[address]))];
  for (const row of rows.filter(addressOf)) {
    const pin = row.querySelector("button") ?? row.appendChild(element("button", { className: "quiet pin", ariaLabel: list.dataset.pin }));
    row.firstElementChild.ariaCurrent = addressOf(row) === location.pathname ? "true" : null;
    pin.ariaPressed = String(addressOf(row) in pinned);
  }
  list.replaceChildren(...rows.sort((one, other) => (addressOf(other) in pinned) - (addressOf(one) in pinned)));
}

list.addEventListener("click", ({ target }) => {
  if (!target.matches(".pin")) return;
  const link = target.previousElementSibling;
  const { [link.getAttribute("href")]: known, ...others } = pins();
  if (!known) others[link.getAttribute("href")] = [...link.children].map((part) => part.textContent);
  localStorage.setItem("trace-pins", JSON.stringify(others));
  arrange();
  target.focus();
});

let asking;
async function applyFilter() {
  sessionStorage.setItem("trace-filter", filter.value);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  try {
    const page = await fetchPage(`/trace?${new URLSearchParams({ q: filter.value })}`, { signal });
    listed = [...page.getElementById("sessions").children];
  } catch {
    if (signal.aborted) return;
    listed = [element("li", { className: "muted", textContent: words.failure })];
  }
  arrange();
}

filter.addEventListener("input", applyFilter);
updater.apply = (page) => {
  const awaited = document.querySelector("[data-awaits]")?.dataset.awaits;
  if (awaited && page.getElementById(awaited)) return location.reload();
  if (filter.value || list.matches(":hover, :focus-within")) return;
  listed = [...page.getElementById("sessions").children];
  arrange();
};

// The filter outlasts the pick of a session.
filter.value ||= sessionStorage.getItem("trace-filter") ?? "";
if (filter.value) applyFilter();
arrange();
const current = list.querySelector("[aria-current]");
if (current) list.scrollTop = current.offsetTop - list.clientHeight / 2;
