// What forms can ask for with data- attributes.

import { update } from "./update.js";

const PAUSE_IN_TYPING = 250;
const DOUBLE_CLICK = 2000;

// data-confirm, on a form or its button: asks first.
let agreed = null;
function hasBeenAgreed(form, button) {
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (!question || agreed === form) return true;
  const dialog = document.getElementById("confirmation");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = button?.textContent.trim() || "Go ahead";
  dialog.returnValue = "";
  dialog.onclose = () => {
    agreed = form;
    if (dialog.returnValue) form.requestSubmit(button);
    agreed = null;
  };
  dialog.showModal();
  return false;
}

const sentAt = new WeakMap();
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  const isRepeat = event.timeStamp - (sentAt.get(form) ?? -Infinity) < DOUBLE_CLICK;
  if (isRepeat || !hasBeenAgreed(form, event.submitter)) event.preventDefault();
  else sentAt.set(form, event.timeStamp);
});

// data-preview="ADDRESS": posts the form there as it is typed in, and shows the answer's data-previewed parts.
let pause, underWay;
async function preview(form) {
  const request = (underWay = fetch(form.dataset.preview, {
    method: "POST",
    headers: { "Dibs-Preview": "yes" },
    body: new URLSearchParams(new FormData(form)),
  }).then((answer) => (answer.ok ? answer.text() : ""), () => ""));
  const html = await request;
  if (request === underWay) update(html, "[data-previewed]");
}

document.addEventListener("input", ({ target }) => {
  if (!target.form?.dataset.preview) return;
  clearTimeout(pause);
  pause = setTimeout(preview, PAUSE_IN_TYPING, target.form);
});

// Going Back brings back what was typed, which the page's own preview knows nothing of.
window.addEventListener("pageshow", () => {
  if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  for (const form of document.querySelectorAll("form[data-preview]")) setTimeout(preview, 0, form);
});

// For a page that answers a form: coming back to it, or reloading it, would otherwise send that form again.
if (document.body.dataset.formFrom) history.replaceState(null, "", document.body.dataset.formFrom);

document.addEventListener("change", ({ target }) => {
  // data-ticks="NAME", on a checkbox: ticks all of that name.
  if (target.dataset.ticks) for (const box of document.getElementsByName(target.dataset.ticks)) box.checked = target.checked;
  // data-submits, on a control: sends its form when it changes.
  if ("submits" in target.dataset) target.form.requestSubmit();
});

const firstProblem = document.querySelector(".refusal, [aria-invalid]");
for (const details of document.querySelectorAll("details:has(.refusal, [aria-invalid])")) details.open = true;
firstProblem?.focus();
