// What every page does. Each works without it, only less smoothly.

import "./forms.js";
import { follow } from "./live.js";
import { showTimes } from "./times.js";
import { update } from "./update.js";

showTimes(document);
setInterval(() => document.hidden || showTimes(document), 1000);

if ("follows" in document.body.dataset) {
  follow(() => location.href, {
    // Nothing may move under a question, or under text that is being selected.
    page: function show(html) {
      clearTimeout(show.later);
      if (document.querySelector("dialog[open]") || !getSelection().isCollapsed) show.later = setTimeout(show, 250, html);
      else update(html, "[data-live]");
    },
    gone: () => location.reload(),
  });
}

document.getElementById("theme")?.addEventListener("click", () => {
  const root = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
  root.dataset.theme = next === usual ? "" : next;
  document.cookie = `dibs-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});
