"use strict";

// With this few matches, each is unfolded down to the name that matched.
const FEW = 5;
const ITEMS = ".card, .unprotected";

const bar = document.querySelector(".filter");
const box = bar.querySelector("input");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const textOf = (element) => element?.textContent.toLowerCase() ?? "";

const items = all(ITEMS).map((element) => ({
  element,
  text: `${textOf(element)} ${textOf(element.closest(".place")?.querySelector("h2 code"))}`,
}));
const unfolded = new Set();

function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    if (!fold.open) {
      fold.open = true;
      unfolded.add(fold);
    }
  }
}

function reset() {
  for (const fold of unfolded) fold.open = false;
  unfolded.clear();
  for (const element of all(".match")) element.classList.remove("match");
}

function markNames(card, words) {
  for (const name of all(".chips li, .tags li, .branches .name", card)) {
    if (words.some((word) => textOf(name).includes(word))) {
      name.classList.add("match");
      reveal(name);
    }
  }
}

// Notices of what could not be checked are never hidden: the match may be behind one.
function filter() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  const filtering = words.length > 0;
  reset();
  const found = [];
  for (const { element, text } of items) {
    element.hidden = !words.every((word) => text.includes(word));
    if (!element.hidden) found.push(element);
  }
  for (const holder of all(".part, .part > .more, .cards")) {
    holder.hidden = !holder.querySelector(`:is(${ITEMS}):not([hidden])`);
  }
  for (const element of filtering ? found : []) {
    reveal(found.length <= FEW ? element : element.parentElement);
    if (found.length <= FEW) markNames(element, words);
  }
  document.body.classList.toggle("filtering", filtering);
  const [shown, total] = [found, items].map((list) => list.length.toLocaleString("en"));
  const tally = found.length ? `${shown} of ${total}` : "No match";
  bar.querySelector("output").value = filtering ? tally : "";
}

box.addEventListener("input", filter);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});
bar.hidden = items.length === 0;
