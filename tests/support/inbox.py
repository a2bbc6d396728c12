"""A notification service on loopback, for Apprise's json:// URLs."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Inbox:
    """A path that ends in /refuse gets a 500, and one in /drip an answer that never ends."""

    def __enter__(self):
        self.messages, self.paths, self._closed = [], [], threading.Event()
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if self.path.endswith("/drip"):
                    with suppress(OSError):
                        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                        while not inbox._closed.wait(0.2):
                            self.wfile.write(b"z")
                    return
                refused = self.path.endswith("/refuse")
                if not refused:
                    inbox.paths.append(self.path)
                    inbox.messages.append(message)
                self.send_response(500 if refused else 200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self.url = f"json://127.0.0.1:{self._server.server_port}"
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def urgent(self):
        return [m["message"] for m in self.messages if m["title"].startswith("[P0]")]

    @property
    def digests(self):
        return [m["message"] for m in self.messages if not m["title"].startswith("[P0]")]
