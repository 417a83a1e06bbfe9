// A model may take minutes, and a second click would only meet tidy's lock.
const main = document.querySelector("main");

function setBusy(busy) {
  main.setAttribute("aria-busy", busy);
  for (const button of main.querySelectorAll("form button")) button.disabled = busy;
}

// Later, since a button that is disabled at once no longer says where its form goes.
main.addEventListener("submit", () => setTimeout(setBusy, 0, true));
addEventListener("pageshow", () => setBusy(false));
