// Brings parts of the page in line with a newer copy, and keeps what the reader has focused, typed, ticked or opened.

import { showTimes } from "./times.js";

export function update(html, selector) {
  const copy = new DOMParser().parseFromString(html, "text/html");
  showTimes(copy);
  if (copy.title) document.title = copy.title;
  for (const newer of copy.querySelectorAll(selector)) {
    const shown = document.getElementById(newer.getAttribute("id"));
    if (shown) match(shown, newer);
  }
  document.dispatchEvent(new Event("updated"));
}

function match(shown, newer) {
  if (!(shown instanceof Element)) {
    if (shown.data !== newer.data) shown.data = newer.data;
  } else if (!shown.matches("[data-refused], [data-kept]") && !shown.isEqualNode(newer)) {
    matchAttributes(shown, newer);
    matchChildren(shown, newer);
  }
}

function matchAttributes(shown, newer) {
  for (const name of new Set([...shown.getAttributeNames(), ...newer.getAttributeNames()])) {
    const value = newer.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    // Back restores only what differs from a field's default, so what was typed must not become that.
    if (name === "value" && shown instanceof HTMLInputElement && (value ?? "") === shown.value) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

// A form counts as the same only if it does the same, so that no button changes its meaning while it has the focus.
const keyOf = (node) => [node.nodeName, node.getAttribute?.("id"), node.getAttribute?.("action")].join(" ");

function matchChildren(shown, newer) {
  const spare = Map.groupBy(shown.childNodes, keyOf);
  const pairs = [...newer.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  let next = shown.firstChild;
  for (const [kept, child] of pairs) {
    if (kept === next) next = next.nextSibling;
    else if (kept?.contains(document.activeElement)) next = kept.nextSibling; // Moving it would take the focus away.
    else shown.insertBefore(kept ?? child, next);
    if (kept) match(kept, child);
  }
}
