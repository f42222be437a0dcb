// The review of a policy: fetches what it would do, and leaves the form free to be sent meanwhile.

import { update } from "./update.js";

const effects = document.getElementById("effects");
let underWay;

async function preview() {
  underWay?.abort();
  const { signal } = (underWay = new AbortController());
  const form = document.getElementById("review");
  const body = new URLSearchParams(new FormData(form));
  body.set("_step", "preview");
  effects.setAttribute("aria-busy", "true");
  const html = await fetch(form.getAttribute("action"), { method: "POST", headers: { "Dibs-Preview": "yes" }, body, signal })
    .then((answer) => answer.text())
    .catch(() => "");
  if (signal.aborted) return;
  update(html, "#effects");
  effects.removeAttribute("aria-busy");
}

effects.addEventListener("click", (event) => {
  if (event.target.id !== "preview") return;
  event.preventDefault();
  preview();
});
effects.addEventListener("change", preview);
window.addEventListener("pagehide", () => underWay?.abort());
if ("wanted" in effects.dataset) preview();
