"""A webhook receiver on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.stack import until


class Receiver(ThreadingHTTPServer):
    """A path such as /503 is answered with that status, /stall not until the end, and any other with 204."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.closing, self.retry_after = [], threading.Event(), ""

    def at(self, path, count=1):
        """(headers, body) of the calls to a path, once there are this many."""

        def arrived():
            return [(headers, body) for where, headers, body in self.calls if where == path]

        until(lambda: len(arrived()) >= count, what=f"{count} calls to {path}")
        return arrived()

    def messages(self, path, count=1):
        return [json.loads(body) for _, body in self.at(path, count)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.append((self.path, dict(self.headers), body))
        if self.path == "/stall":
            self.server.closing.wait()
        self.send_response(int(self.path[1:]) if self.path[1:].isdigit() else 204)
        self.send_header("Location", "/redirected")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.closing.set()
            receiver.shutdown()
