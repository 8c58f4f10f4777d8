"""Sending one plain-text mail. Django's backend has no deadline for the whole exchange."""

import smtplib
import socket
import ssl
from contextlib import closing, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate

from apps.notifications import wire
from apps.notifications.configuration import MailServer


class _Session(smtplib.SMTP):
    def __init__(self, link: socket.socket, host: str, domain: str) -> None:
        self._link = link
        super().__init__(host, local_hostname=domain)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        return self._link


def send(server: MailServer, to: str, subject: str, text: str, delivery_id: str) -> None:
    domain = server.sender.rpartition("@")[2]
    message = EmailMessage()
    message["From"], message["To"] = Address(server.sender_name, addr_spec=server.sender), to
    # A header's parser decodes =?...?=, which could bring back a line break.
    message["Subject"] = "[Fairturn] " + subject.replace("=?", "= ?")
    message["Date"], message["Message-ID"] = formatdate(usegmt=True), f"<{delivery_id}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text, cte="quoted-printable")
    with wire.connection(server.host, server.port, tls=server.scheme == "smtp+ssl") as link:
        try:
            with closing(_Session(link, server.host, domain)) as session:
                _hand_over(session, server, message, to)
        except smtplib.SMTPRecipientsRefused as refusal:
            code, reply = refusal.recipients[to]
            raise wire.Undelivered(_answer(code, reply), is_final=code >= 500) from None
        except smtplib.SMTPResponseException as refusal:
            raise wire.Undelivered(_answer(refusal.smtp_code, refusal.smtp_error)) from None
        except smtplib.SMTPException as error:
            raise wire.Undelivered(f"the mail server failed: {error}") from None


def _hand_over(session: smtplib.SMTP, server: MailServer, message: EmailMessage, to: str) -> None:
    if server.scheme == "smtp+tls":
        session.starttls(context=ssl.create_default_context())
    if server.username:
        session.login(server.username, server.password)
    session.send_message(message, server.sender, [to])
    with suppress(OSError):  # it has the mail, so a poor goodbye must not have it sent again
        session.quit()


def _answer(code: int, reply: bytes | str) -> str:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return f"the mail server answered {code} " + "".join(each if each.isprintable() else " " for each in text[:200])
