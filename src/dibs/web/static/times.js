// Times in the reader's own zone. The server sends them in UTC, so a page need not be sent again as they age.

const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const inFull = format({ dateStyle: "full", timeStyle: "long" });
const [clock, day] = [format(CLOCK), format(DAY)];
const today = format({ ...CLOCK, second: "2-digit" });
const thisYear = format({ ...DAY, ...CLOCK });
const otherYear = format({ ...DAY, ...CLOCK, year: "numeric" });

function span(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d${hours % 24 ? ` ${hours % 24}h` : ""}`;
  if (hours) return `${hours}h${minutes % 60 ? ` ${minutes % 60}m` : ""}`;
  return minutes ? `${minutes}m` : `${seconds}s`;
}

const MANNERS = {
  clock,
  day,
  elapsed: (when, now) => span(now - when),
  relative: (when, now) => (when > now ? `in ${span(when - now)}` : `${span(now - when)} ago`),
  moment: (when, now) =>
    (when.toDateString() === now.toDateString() ? today : when.getFullYear() === now.getFullYear() ? thisYear : otherYear)(when),
};

export function showTimes(root) {
  const now = new Date();
  for (const element of root.querySelectorAll("[datetime][data-as]")) {
    const when = new Date(element.getAttribute("datetime"));
    const text = MANNERS[element.dataset.as](when, now);
    if (element.textContent !== text) element.textContent = text;
    if (!element.hasAttribute("title")) element.setAttribute("title", inFull(when));
  }
}
