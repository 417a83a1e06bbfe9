// What every page has: the theme, dialogs, menus and copying.

import "./forms.js";
import { listShortcuts } from "./keys.js";

const root = document.documentElement;

document.getElementById("theme").addEventListener("click", () => {
  const dark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `theme=${root.dataset.theme}; path=/; max-age=34560000; samesite=lax`;
});

// On a phone, the current tab may be past the edge.
for (const tab of document.querySelectorAll(".tabs [aria-current]")) {
  tab.parentElement.scrollLeft = tab.offsetLeft - tab.parentElement.offsetLeft - (tab.parentElement.clientWidth - tab.offsetWidth) / 2;
}

async function copy(button) {
  if (navigator.clipboard) await navigator.clipboard.writeText(button.dataset.copy);
  else {
    // Over plain HTTP, as from a phone on the home network, only a selection can be copied.
    const field = Object.assign(document.createElement("textarea"), { className: "visually-hidden", readOnly: true });
    field.value = button.dataset.copy;
    button.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
  }
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

document.addEventListener("click", ({ target }) => {
  const [opens, copier] = [target.closest("[data-opens]")?.dataset.opens, target.closest("[data-copy]")];
  if (opens === "help") listShortcuts();
  if (opens) document.getElementById(opens).showModal();
  if (copier) copy(copier);
  if (target.matches("dialog") && target.open) target.close(); // The backdrop.
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(target);
});
