// What every page has: the theme, dialogs, menus and the keyboard.

const root = document.documentElement;

document.getElementById("theme").addEventListener("click", () => {
  const dark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `theme=${root.dataset.theme}; path=/; max-age=34560000; samesite=lax`;
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  if (target.matches("dialog") && target.open) target.close(); // The backdrop.
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(target);
});

// Not on leaving a text field, nor for a date that is half typed.
document.addEventListener("change", ({ target }) => {
  const form = target.closest("form[data-submits-on-change]");
  if (form?.checkValidity() && !["search", "text"].includes(target.type)) form.requestSubmit();
});

function step(by) {
  const items = [...document.querySelectorAll("[data-item]")].filter((item) => item.offsetParent);
  const current = items.indexOf(document.activeElement.closest("[data-item]"));
  const next = current < 0 ? items.find((item) => item.getBoundingClientRect().top > 0) : items[current + by];
  if (!next) return;
  if (next.tabIndex < 0) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
}

let prefix = "";
document.addEventListener("keydown", (event) => {
  const busy = event.target.closest("input, textarea, select, dialog[open]");
  if (busy || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  const keys = prefix + event.key;
  prefix = keys === "g" ? "g " : "";
  const control = document.querySelector(`[data-key="${CSS.escape(keys)}"]`);
  if (control) control.click();
  else if (keys === "j" || keys === "k") step(keys === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});
