"""A web server on this machine that counts what it sends, and fails when told to."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        path = Path(self.translate_path(server.aliases.get(self.path, self.path)))
        server.requests.append(self.headers)
        if answer := server.interrupt(self.path):
            return self.send_empty(*answer)
        if server.secret and server.secret not in f"{self.path} {self.headers['Authorization']}":
            return self.send_error(403)
        if not path.is_file():
            return super().do_GET()
        size = path.stat().st_size
        asked = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        start, stop = (int(asked[1]), min(int(asked[2]) + 1, size)) if asked else (0, size)
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        self.send_header("Content-Length", str(stop - start))
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if server.drops and start <= server.drop_at < stop:
            server.drops -= 1
            stop, self.close_connection = server.drop_at, True
        if server.most_bytes and stop - start > server.most_bytes:
            stop, self.close_connection = start + server.most_bytes, True
        with path.open("rb") as file, suppress(OSError):
            file.seek(start)
            server.sent_bytes += stop - start
            self.wfile.write(file.read(stop - start))

    def send_empty(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    ranges = True
    secret = None
    #: So many answers end when they reach that byte of the file.
    drops = drop_at = 0
    #: Every answer ends after so many bytes.
    most_bytes = None
    sent_bytes = 0

    def interrupt(self, path):
        """A test replaces this, to answer with a `(status, headers)` of its own."""

    def handle_error(self, *arguments):
        pass  # Clients hang up when they have enough.


@contextmanager
def serving(folder):
    with Server(("127.0.0.1", 0), lambda *given: Handler(*given, directory=folder)) as server:
        server.url, server.folder = f"http://127.0.0.1:{server.server_port}", folder
        # The headers of each request, and the file to send for a path with its query string.
        server.requests, server.aliases = [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
