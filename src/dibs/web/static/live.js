// Server-sent events, for as long as the tab can be seen: a browser has only six connections to a host.

const RETRY = 3000;

// `address` gives the stream's address at each connection. Each handler takes an event's data. Returns a way to stop.
export function follow(address, handlers) {
  const warning = document.getElementById("connection");
  let source, retry;

  function close() {
    clearTimeout(retry);
    source?.close();
  }

  function connect() {
    close();
    if (document.hidden) return;
    source = new EventSource(address());
    source.onopen = () => (warning.hidden = true);
    source.onerror = () => {
      close();
      retry = setTimeout(() => {
        warning.hidden = false;
        connect();
      }, RETRY);
    };
    for (const [name, handle] of Object.entries(handlers)) {
      source.addEventListener(name, (event) => handle(JSON.parse(event.data)));
    }
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  return () => {
    document.removeEventListener("visibilitychange", connect);
    close();
  };
}
