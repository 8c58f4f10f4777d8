"""A webhook receiver and a mail server on loopback, and the sender driven by hand."""

import email
import email.policy
import json
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from apps.notifications import relay, services
from apps.notifications.sender import Sender
from fairturn.domain.fields import read_data


def subscribe(user, address, channel="webhook", **fields):
    return services.subscribe(actor=user, wanted=read_data({"channel": channel, "address": address, **fields}))


def deliver():
    """All that is due now."""
    while relay.relay():
        pass
    sender = Sender()
    sender.dispatch()
    while sender.in_flight:
        sender.collect(120)
        sender.dispatch()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=body, json=json.loads(body))
        )
        if self.path == "/drip":
            with suppress(OSError):
                while not self.server.released.wait(0.02):
                    self.wfile.write(b"H")
            return
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def webhook_receiver(tls=None):
    """It answers with its `answers`, then with 200. At /drip it answers without end, until it is `released`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hook) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.posts, server.answers, server.released = [], [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()


class _Mailbox:
    def __init__(self):
        self.mails, self.logins, self.refusals = [], [], []

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, credentials):
        self.logins.append(tuple(credentials))
        return AuthResult(success=True)


@contextmanager
def mail_server(monkeypatch, start="smtp://", **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mailbox = _Mailbox()
    controller = Controller(
        mailbox,
        "127.0.0.1",
        port,
        ready_timeout=60,
        server_hostname="mail",
        authenticator=mailbox.authenticate,
        **options,
    )
    controller.start()
    monkeypatch.setenv("FAIRTURN_EMAIL_URL", f"{start}127.0.0.1:{port}")
    monkeypatch.setenv("FAIRTURN_EMAIL_FROM", "Queue <queue@fairturn.test>")
    try:
        yield mailbox
    finally:
        controller.stop()


def self_signed(path):
    """A server's context for 127.0.0.1, whose certificate and key are written to the path."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate, pem = builder.add_extension(names, False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context
