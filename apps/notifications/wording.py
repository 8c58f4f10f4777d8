"""Notices in words, for people."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from typing import Any

from apps.notifications import notices
from apps.notifications.configuration import link
from fairturn.domain.spending import describe_spending

MOST_LISTED = 20

_ORDER = list(notices.JOB_TYPES.values())
# After each of these, a chat program would see a mention, a channel or a link.
_ACTIVE = re.compile(r"[@#\]]|:(?=[^\s\d])|\.(?=[^\W\d])")


@dataclass(frozen=True, slots=True)
class Item:
    title: str
    details: str
    url: str | None


@dataclass(frozen=True, slots=True)
class Message:
    subject: str
    items: Sequence[Item]


def compose(events: Sequence[dict[str, Any]]) -> Message:
    """Several are always about jobs, and make a digest with the most pressing first."""
    if len(events) == 1:
        item = _item(events[0])
        return Message(item.title, [item])
    ranked = sorted(events, key=lambda event: _ORDER.index(event["type"]))
    counts = Counter(event["type"].removeprefix("job.") for event in ranked)
    items = [_item(event) for event in ranked[:MOST_LISTED]]
    if len(ranked) > MOST_LISTED:
        items.append(Item(f"And {len(ranked) - MOST_LISTED:,} more", "", link("/jobs/")))
    return Message("Jobs: " + ", ".join(f"{count:,} {what}" for what, count in counts.items()), items)


def as_mail(message: Message, username: str) -> str:
    parts = ["\n".join(filter(None, (item.title, item.details, item.url))) for item in message.items]
    where = link("/account/notifications/") or "Account > Notifications"
    return "\n\n".join([*parts, f"-- \nThe Fairturn user {username} asked for this mail, and can stop it at\n{where}"])


def as_slack(message: Message) -> dict[str, Any]:
    lines = [f"*{message.subject}*"] if len(message.items) > 1 else []
    for item in message.items:
        details = f" — {_inert(item.details[:300])}" if item.details else ""
        lines.append(_inert(item.title) + details + (f" <{item.url}|Open>" if item.url else ""))
    return {"text": "\n".join(lines), "unfurl_links": False}


def _item(event: dict[str, Any]) -> Item:
    if event["type"] == notices.TEST:
        title, details = "This is a test", "Fairturn's notifications reach this address."
    elif event["type"] == notices.BUDGET:
        title, details = _about_budget(event["budget"])
    else:
        job, what = event["job"], event["type"].removeprefix("job.")
        title = f"Job {job['id']} ({job['name']}) {'was ' * (what in ('preempted', 'cancelled'))}{what}"
        details = f"{job['user']} in {job['quota']}, at {_time(event['at'])}. {event['message']}"
    return Item(_one_line(title), _one_line(details), event["url"])


def _about_budget(budget: dict[str, Any]) -> tuple[str, str]:
    title = f"{budget['quota']} has spent {budget['threshold']}% of its budget for the {budget['per']}"
    then = "Its jobs wait until it renews" if budget["threshold"] >= 100 else "It renews"
    return (
        title,
        f"Spent: {describe_spending(budget['limits'], budget['spent'])}. {then} at {_time(budget['renews_at'])}.",
    )


def _time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%F %H:%M} UTC"


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _inert(text: str) -> str:
    """Slack's own marks are escaped. A zero-width space breaks those that it, or Mattermost, finds in plain text."""
    return escape(_ACTIVE.sub("\\g<0>\u200b", text), quote=False)
