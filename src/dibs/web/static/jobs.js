// Says how many jobs are selected, beside the button and in its question.

const form = document.querySelector(".selectable");

function count() {
  const ticked = form.querySelectorAll("[name=id]:checked").length;
  const jobs = `${ticked} ${ticked === 1 ? "job" : "jobs"}`;
  const told = document.getElementById("selected");
  told.textContent = ticked ? `${jobs} selected` : "";
  told.nextElementSibling.disabled = !ticked;
  told.parentElement.hidden = !form.querySelector("[name=id]");
  form.dataset.confirm = `Cancel ${jobs}? The processes of any that are running are ended.`;
}

// On the window, so that it comes after "select all" has ticked the boxes.
window.addEventListener("change", count);
window.addEventListener("pageshow", count);
document.addEventListener("updated", count);
