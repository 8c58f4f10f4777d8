import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fairturn.loopback import HOST


class Server:
    """The product's web server, in this process, which a test can stop and start on one port."""

    def __init__(self):
        self.port = 0
        self.start()
        self.url = f"http://{HOST}:{self.port}"

    def start(self):
        from fairturn import asgi
        from fairturn.server import parts

        asgi.application = self._router = asgi.Router(workers=2)
        self._listener = parts.listen(HOST, self.port)
        self.port, self._web = self._listener.getsockname()[1], parts.Web(self._listener)
        self._web.start()

    def stop(self):
        self._web.stop()
        self._listener.close()
        self._router.django.executor.shutdown()


class Relay(BaseHTTPRequestHandler):
    """Each request takes the next of the proxy's `faults`, which gets this handler and must answer."""

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        fault = self.server.faults.pop(0) if self.server.faults else None
        fault(self) if fault else self.answer(*self.forward())

    do_POST = do_PATCH = do_GET  # noqa: N815

    def forward(self):
        with closing(HTTPConnection(HOST, self.server.target)) as connection:
            connection.request(self.command, self.path, self.body, dict(self.headers))
            response = connection.getresponse()
            return response.status, dict(response.headers), response.read()

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(site, monkeypatch):
    from fairturn import asgi

    monkeypatch.setattr("fairturn.waiting.lookout.TICK", 0.02)
    monkeypatch.setattr(asgi, "application", asgi.application)
    running = Server()
    yield running
    running.stop()


@pytest.fixture
def proxy(server):
    with ThreadingHTTPServer((HOST, 0), Relay) as made:
        made.target, made.faults, made.seen, made.url = server.port, [], [], f"http://{HOST}:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.05,), daemon=True).start()
        yield made
        made.shutdown()
