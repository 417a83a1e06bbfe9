// Ctrl-K: search as you type.

const palette = document.getElementById("palette");
const [input, list] = [palette.querySelector("input"), palette.querySelector("ul")];
let pending, timer;

async function suggest() {
  pending?.abort();
  pending = new AbortController();
  try {
    const response = await fetch(`/search/suggestions?${new URLSearchParams({ q: input.value })}`, pending);
    if (response.ok) list.innerHTML = await response.text();
  } catch {
    // A newer query took over, or the server is away, which the page says.
  }
}

document.addEventListener("keydown", (event) => {
  if (event.key?.toLowerCase() !== "k" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (palette.open) palette.close();
  else palette.showModal();
});

input.addEventListener("focus", () => list.children.length || suggest());
input.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(suggest, 80);
});

palette.addEventListener("click", ({ target }) => target.closest("a") && palette.close());
palette.addEventListener("keydown", (event) => {
  if (event.key === "Escape") palette.close(); // A search field would only clear itself.
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const stops = [input, ...list.querySelectorAll("a")];
  stops.at((stops.indexOf(document.activeElement) + by) % stops.length).focus();
});
