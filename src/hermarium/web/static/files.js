// Shows a chosen file without losing the place in the list.

import { fetchPage, isPlainClick } from "./fetching.js";

async function show(address) {
  const page = await fetchPage(address);
  if (address !== location.href) return; // Another file was chosen meanwhile.
  document.getElementById("preview").replaceWith(page.getElementById("preview"));
  for (const row of document.querySelectorAll("#listing a[data-preview]")) {
    row.ariaCurrent = row.href === address ? "true" : null;
  }
}

document.addEventListener("click", (event) => {
  // Going back, and not to the link's address, returns to the very place in the chat.
  if (event.target.closest("a[data-goes-back]") && document.referrer && history.length > 1) {
    event.preventDefault();
    return history.back();
  }
  const link = event.target.closest("a[data-preview]");
  if (!link || !isPlainClick(event)) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  show(link.href).catch(() => location.reload());
});

// Android's browsers would show an empty frame, or start a download.
document.documentElement.classList.toggle("no-pdf", navigator.pdfViewerEnabled === false);
addEventListener("popstate", () => show(location.href).catch(() => location.reload()));
document.querySelector("#listing [aria-current]")?.scrollIntoView({ block: "nearest" });
