// Adds a job's output to the page as it comes, and keeps its end in view unless the reader has scrolled up.

import { follow } from "./live.js";

const MOST_CHARACTERS = 400_000;

function watch(log) {
  const [settled, open] = log.children;
  const toEnd = document.getElementById("to-end");
  let characters = settled.textContent.length;
  let follows = true;
  let scrolledTo = 0;

  function noteScroll() {
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
    follows = isAtEnd || (follows && log.scrollTop >= scrolledTo);
    scrolledTo = log.scrollTop;
    toEnd.hidden = follows;
  }

  function goToEnd() {
    log.scrollTop = log.scrollHeight;
    noteScroll();
  }

  function add(news) {
    if (log.scrollTop !== scrolledTo) noteScroll(); // Its event may not have come yet.
    if (news.settled) settled.append(news.settled);
    open.textContent = news.open;
    log.dataset.offset = news.resume_at;
    document.getElementById("log-problem")?.remove();
    characters += news.settled.length;
    // What is being read stays for longer, though not for ever.
    while (characters > MOST_CHARACTERS * (follows ? 1 : 4)) {
      characters -= settled.removeChild(settled.firstChild).length;
      document.getElementById("log-cut").hidden = false;
    }
    if (follows) goToEnd();
  }

  function connect() {
    delete log.dataset.ended;
    const stop = follow(() => `${log.dataset.events}?offset=${log.dataset.offset}`, {
      output: add,
      ended() {
        log.dataset.ended = "";
        stop();
      },
    });
  }

  log.addEventListener("scroll", noteScroll);
  new ResizeObserver(() => follows && goToEnd()).observe(log);
  toEnd.addEventListener("click", () => (goToEnd(), log.focus()));
  // A job that is retried writes on.
  document.addEventListener("updated", () => {
    if ("ended" in log.dataset && !("finished" in document.getElementById("job").dataset)) connect();
  });
  if (!("ended" in log.dataset)) connect();
}

document.querySelectorAll("#log").forEach(watch);
