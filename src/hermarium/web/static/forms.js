// A [data-submits-on-change] form is sent as soon as a choice is made with the pointer. Keys change a date or a
// select at every press, so their changes wait for Enter, or for the focus to leave the form.

const formOf = (field) => field.closest?.("form[data-submits-on-change]");
let keyAt = -Infinity;
let waiting = null;

function send(form) {
  waiting = null;
  if (form.checkValidity()) form.requestSubmit();
}

document.addEventListener("keydown", (event) => {
  const form = formOf(event.target);
  keyAt = event.key === "Enter" ? -Infinity : performance.now();
  if (!form || event.key !== "Enter" || form !== waiting) return;
  event.preventDefault();
  sessionStorage.setItem("refocus", event.target.name);
  send(form);
});
for (const name of ["keyup", "pointerdown"]) document.addEventListener(name, () => (keyAt = -Infinity));

document.addEventListener("change", ({ target }) => {
  const form = formOf(target);
  if (!form || ["search", "text"].includes(target.type)) return;
  // An open list or calendar keeps the key's release to itself, so a press counts only briefly.
  if (performance.now() - keyAt < 400) waiting = form;
  else send(form);
});

document.addEventListener("focusout", ({ relatedTarget }) => {
  if (waiting && !waiting.contains(relatedTarget) && document.hasFocus()) send(waiting);
});

const name = sessionStorage.getItem("refocus");
sessionStorage.removeItem("refocus");
if (name) document.querySelector(`form[data-submits-on-change] [name="${CSS.escape(name)}"]`)?.focus();
