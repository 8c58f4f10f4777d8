"""Long polls: the view's answer is held back while it has nothing to tell."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from fairturn.api.waiting import USUAL_WAIT
from fairturn.domain.fields import read_data
from fairturn.domain.states import FINISHED
from fairturn.waiting.conditions import Condition, EventComes, JobEnds
from fairturn.waiting.lookout import Lookout
from fairturn.waiting.views import Receive, Send, View


async def job_end(view: View, lookout: Lookout, receive: Receive, send: Send) -> None:
    def lacking(job: Any) -> Condition | None:
        return None if job["state"] in FINISHED else JobEnds(int(job["id"]))

    await _poll(view, lookout, receive, send, view.query.get("timeout", str(USUAL_WAIT)), lacking)


async def events(view: View, lookout: Lookout, receive: Receive, send: Send) -> None:
    def lacking(page: Any) -> Condition | None:
        if page["results"]:
            return None
        return EventComes(
            cursor=int(page["cursor"]),
            secret=view.header(b"authorization").partition(" ")[2].strip(),
            job=view.query.get("job", "").lstrip("0"),
            quota=view.query.get("quota", "").rpartition("/")[2],
            kinds=view.query.get("kind", "").lower().replace(",", " ").split(),
        )

    await _poll(view, lookout, receive, send, view.query.get("wait", "0"), lacking)


async def _poll(
    view: View, lookout: Lookout, receive: Receive, send: Send, seconds: str, lacking: Callable[[Any], Condition | None]
) -> None:
    began = time.monotonic()
    with lookout.attending(receive) as gone:
        answer = await view.ask()
        # An answer of 200 says that the view has found the seconds valid.
        while answer.status == HTTPStatus.OK and (condition := lacking(document := answer.json())):
            left = began + read_data(seconds).integer() - time.monotonic()
            if left <= 0 or lookout.is_stopping:
                break
            await lookout.wait(condition, gone, left)
            if gone.done():
                return
            # The answer's cursor, because `now` would have moved on.
            answer = await view.ask_again(**{"cursor": document["cursor"]} if "cursor" in document else {})
        await answer.send(send)
