"""A real receiver on loopback, which keeps what it is sent."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.site import until


class Call(NamedTuple):
    path: str
    headers: dict
    body: bytes

    def verified(self, secret):
        """By the library of the standard's own authors."""
        return Webhook(secret).verify(self.body, self.headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, headers = self.server, {name.lower(): value for name, value in self.headers.items()}
        receiver.calls.append(Call(self.path, headers, self.rfile.read(int(headers["content-length"]))))
        receiver.answering.wait()
        self.send_response(receiver.statuses.pop(0) if receiver.statuses else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It gives the `statuses` in turn and then 204, and hangs while `answering` is clear."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.calls, self.statuses, self.answering = f"http://127.0.0.1:{self.server_port}", [], [], Event()
        self.answering.set()
        Thread(target=self.serve_forever, args=[0.01]).start()

    def heard(self, count=1):
        until(lambda: len(self.calls) >= count, f"{count} calls")
        return self.calls

    def handle_error(self, *_):
        """Its caller may have been killed."""

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


def outcomes(client, job, count=1):
    """The reasons of the timeline's webhook events, once there are so many."""

    def reasons():
        return [event["reason"] for event in client.events(job) if event["kind"] == "webhook"]

    until(lambda: len(reasons()) >= count, f"{count} outcomes")
    return reasons()
