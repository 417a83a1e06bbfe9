// The reader's place: across Back and reload, and while parts of the page are replaced.

const FOLDS = "details:not(.menu), .text";

export const remember = (state) => history.replaceState({ ...history.state, ...state }, "");

const toggleOf = (text) => text.nextElementSibling?.matches(".more") && text.nextElementSibling;
const isOpen = (fold) => fold.open ?? toggleOf(fold)?.ariaExpanded === "true";

export function unfold(text, open) {
  const more = toggleOf(text);
  if (!more || isOpen(text) === open) return;
  text.classList.toggle("folded", !open);
  [more.textContent, more.dataset.other, more.ariaExpanded] = [more.dataset.other, more.textContent, String(open)];
}

// Which of a part's folds are open, by their order.
export const openFolds = (part) => [...part.querySelectorAll(FOLDS)].map(isOpen);

export function reopen(part, states) {
  part.querySelectorAll(FOLDS).forEach((fold, index) => {
    if (!states[index]) return;
    if (fold.matches("details")) fold.open = true;
    else unfold(fold, true);
  });
}

export function focusItem(item) {
  if (item.tabIndex < 0) item.tabIndex = -1;
  item.focus({ preventScroll: true });
}

// A link keeps the focus by its address, since a list may have a new order, and any other item by its position.
export function replaceKeepingPlace(part, fresh) {
  const address = document.activeElement?.getAttribute("href");
  const alike = address ? `[href="${CSS.escape(address)}"]` : "[data-item]";
  const position = [...part.querySelectorAll(alike)].indexOf(document.activeElement);
  reopen(fresh, openFolds(part));
  part.replaceWith(fresh);
  const focused = fresh.querySelectorAll(alike)[position];
  if (focused) focusItem(focused);
}

// The first message in view, and how far down the window it is.
export function placeInThread() {
  const below = document.querySelector(".top").offsetHeight;
  const item = [...document.querySelectorAll("#thread > ol > li")].find((each) => each.getBoundingClientRect().bottom > below);
  return item && { id: item.id, top: topOf(item) };
}

const topOf = (item) => item.querySelector(".turn").getBoundingClientRect().top;

export function returnTo(place) {
  const item = place && document.getElementById(place.id);
  const target = item && scrollY + topOf(item) - place.top;
  if (!item || Math.abs(target - scrollY) < 1) return;
  // A short page must grow, or it could not scroll that far.
  if (target + innerHeight > document.documentElement.scrollHeight) document.body.style.minHeight = `${target + innerHeight}px`;
  scrollTo(0, target);
}
