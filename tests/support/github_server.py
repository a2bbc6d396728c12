"""The stand-in's HTTP: a server on loopback, and `git http-backend` behind it."""

import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.github_api import Reply


class Server(ThreadingHTTPServer):
    """Answers with `serve(method, target, headers, body)`: a `Reply`, or None to hang up."""

    request_queue_size = 128

    def __init__(self, serve, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.serve = serve
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        # The parent looks up the host's name, which takes seconds on some machines.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError, EOFError):  # Tests kill clients at any moment.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        reply = self.server.serve(self.command, self.path, self.headers, self._read_body())
        if reply is None:
            self.close_connection = True
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        kind = "application/json" if body.startswith((b"{", b"[")) else "text/plain"
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self._read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline() or "0", 16):
            chunks.append(self._read(size + 2)[:-2])
        self._read(2)
        return b"".join(chunks)

    def _read(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def log_message(self, *_):
        pass


def git_backend(options, env, method, file, query, headers, body):
    env = env | {
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "someone",
        "REQUEST_METHOD": method,
        "PATH_TRANSLATED": str(file),
        "QUERY_STRING": query,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
    }
    command = ["git", "-c", "uploadpack.allowFilter=true", *options, "http-backend"]
    output = subprocess.run(command, env=env, input=body, capture_output=True).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Reply(int(fields.pop("Status", "200")[:3]), body, fields)
