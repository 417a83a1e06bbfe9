// Ctrl-K: search as you type.

const palette = document.getElementById("palette");
const [form, input, list, failure] = ["form", "input", "ul", ".failure"].map((part) => palette.querySelector(part));
let pending, timer, listed;

// Resolves once the list is that of what is typed now, or has been emptied.
async function suggest() {
  clearTimeout(timer);
  pending?.abort();
  const [request, typed] = [(pending = new AbortController()), input.value];
  let rows = null;
  try {
    const response = await fetch(`/search/suggestions?${new URLSearchParams({ q: typed })}`, request);
    if (response.ok) rows = await response.text();
  } catch {
    if (request.signal.aborted) return; // A newer query took over.
  }
  if (list.contains(document.activeElement)) input.focus();
  list.innerHTML = rows ?? "";
  failure.hidden = rows !== null;
  listed = rows === null ? undefined : typed;
}

document.addEventListener("keydown", (event) => {
  if (event.key?.toLowerCase() !== "k" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (palette.open) palette.close();
  else palette.showModal();
});

input.addEventListener("focus", () => list.children.length || !failure.hidden || suggest());
input.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(suggest, 80);
});

// Enter shows all of what the list began, whose query may have a half-typed word completed.
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (listed !== input.value) await suggest();
  const link = listed === input.value && input.value.trim() && (list.querySelector("[data-all]") ?? list.querySelector("a"));
  if (link) link.click();
  else if (failure.hidden) form.submit();
});

palette.addEventListener("click", ({ target }) => target.closest("a") && palette.close());
palette.addEventListener("keydown", (event) => {
  if (event.key === "Escape") palette.close(); // A search field would only clear itself.
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (by) {
    event.preventDefault();
    const stops = [input, ...list.querySelectorAll("a")];
    stops.at((stops.indexOf(document.activeElement) + by) % stops.length).focus();
  } else if (!["Enter", "Tab", "Shift", "Control", "Meta", "Alt"].includes(event.key)) {
    input.focus(); // The key then goes to the field.
  }
});
