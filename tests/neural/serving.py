"""A web server on loopback that mocks the makers' sites and Hugging Face."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def serve_files(files):
    """Serve a dict of path: bytes, and yield the server's state.

    ``paths`` and ``user_agents`` record the GET requests. Each one first takes an item of
    ``faults``, if there is any: a status code to answer with, or "truncated".
    """
    state = SimpleNamespace(files=files, paths=[], user_agents=[], faults=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path, b"")
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", "c" * 40)
            if self.path not in files:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()

        def do_GET(self):
            state.paths.append(self.path)
            state.user_agents.append(self.headers["User-Agent"])
            fault = state.faults.pop(0) if state.faults else None
            if isinstance(fault, int):
                self.send_error(fault)
            else:
                self.do_HEAD()
                self.wfile.write(files.get(self.path, b"")[: 1 if fault else None])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield state
        finally:
            server.shutdown()
