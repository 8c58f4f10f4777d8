"""Ray's own client, unmodified: its SDK in this process, and its command."""

import asyncio
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

from fairturn.backends.local.isolation import prepare_environment


def sdk(url, quota, token):
    from ray.job_submission import JobSubmissionClient  # it takes a second to import

    with mock.patch.dict(os.environ, RAY_API_SERVER_ADDRESS="", RAY_ADDRESS=""):  # these would beat the argument
        # There is no TLS here to verify, and by default the client passes aiohttp a value that it warns of.
        return JobSubmissionClient(f"{url}/ray/{quota}", headers={"Authorization": f"Bearer {token}"}, verify=False)


def ray_job(folder, *arguments, **env):
    """Starts `ray job`, knowing of no token but those in `env`."""
    isolated = prepare_environment(Path(sys.executable), folder, folder / "no token")
    isolated = {name: value for name, value in isolated.items() if not name.startswith("RAY_AUTH")}
    command = [str(Path(sys.executable).with_name("ray")), "job", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=folder, env=isolated | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


class Follower(threading.Thread):
    """Follows a log through the WebSocket."""

    def __init__(self, client, submission_id):
        super().__init__(daemon=True)
        self.text, self.error = "", None
        self._pieces, self._source = queue.Queue(), client.tail_job_logs(submission_id)
        self.start()

    def run(self):
        async def follow():
            async for piece in self._source:
                self._pieces.put(piece)

        try:
            asyncio.run(follow())
        except Exception as error:
            self.error = error
        self._pieces.put(None)

    def until(self, text):
        while text not in self.text:
            piece = self._pieces.get(timeout=120)
            assert piece is not None, (self.text, self.error)
            self.text += piece

    def to_the_end(self):
        self.text += "".join(iter(lambda: self._pieces.get(timeout=120), None))
        return self.text
