"""The WebSocket on which Ray's client follows a log."""

import asyncio
import contextlib
from http import HTTPStatus

from fairturn.rayapi.transcript import note
from fairturn.waiting.conditions import JobMoves
from fairturn.waiting.lookout import Lookout
from fairturn.waiting.views import Answer, Receive, Send, View

_PAUSE_AFTER_ERROR = 2


async def follow(view: View, lookout: Lookout, receive: Receive, send: Send) -> None:
    """Only the job's end closes it properly.

    After any close frame, `ray job submit` exits with 0 unless the job has failed, so a pipeline would pass while its
    job still ran. When the connection is just dropped, it fails.
    """
    with lookout.attending(receive) as gone, contextlib.suppress(OSError):  # which a send raises if the client is gone
        answer = await view.ask()
        if answer.status != HTTPStatus.OK:
            await answer.send(send, "websocket.http")
            return
        await send({"type": "websocket.accept"})
        while answer.status == HTTPStatus.OK:
            piece = answer.json()
            if piece["text"]:
                await send({"type": "websocket.send", "text": piece["text"]})
            if piece["cursor"] is None:
                await send({"type": "websocket.close"})
                return
            if awaited := piece["wait_for"]:
                await lookout.wait(JobMoves(awaited["job"], tuple(awaited["progress"]), piece["token"]), gone)
            answer = await _next_piece(view, lookout, gone, piece["cursor"])
        if not gone.done():
            cause = answer.body.decode(errors="replace")
            await send({"type": "websocket.send", "text": "\n" + note(f"The log is no longer followed: {cause}")})


async def _next_piece(view: View, lookout: Lookout, gone: asyncio.Task[None], cursor: str) -> Answer:
    """A follower sits out a database that is away, or a rate limit."""
    while not gone.done() and not lookout.is_stopping:
        answer = await view.ask_again(cursor=cursor)
        if answer.status < HTTPStatus.TOO_MANY_REQUESTS:
            return answer
        await asyncio.wait([gone], timeout=_PAUSE_AFTER_ERROR)
    advice = b"the server is stopping. The job goes on; follow it again with `ray job logs --follow`"
    return Answer(HTTPStatus.SERVICE_UNAVAILABLE, body=advice)
