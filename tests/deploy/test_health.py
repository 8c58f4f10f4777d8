import secrets
import sqlite3
from contextlib import closing

from click.testing import CliRunner

from fairturn.cli.main import main
from fairturn.loopback import free_ports
from support import servers
from support.product import Product
from support.waiting import eventually


def test_checks_fail_while_a_live_process_is_stuck_and_pass_when_it_goes_on(tmp_path):
    redis_port, worker_port, beat_port, stuck_port, dead_port = free_ports(5)
    env = {
        "FAIRTURN_BACKEND": "kubernetes",
        "FAIRTURN_SECRET_KEY": secrets.token_hex(32),
        "FAIRTURN_REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
    }

    def await_answer(port, text):
        eventually(lambda: CliRunner().invoke(main, ["health", "--port", str(port)]).output.startswith(text))

    with servers.redis_server(redis_port), Product(tmp_path, **env) as product:
        product.start("worker", "--queue=scheduler", f"--health-port={worker_port}", "--hung-after=2")
        product.start("beat", f"--health-port={beat_port}", "--hung-after=2")
        product.env["FAIRTURN_REDIS_URL"] = f"redis://127.0.0.1:{dead_port}/0"
        product.start("beat", f"--health-port={stuck_port}", "--hung-after=2")
        await_answer(worker_port, "ok")

        with closing(sqlite3.connect(product.home.database, timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")  # a pass waits for this lock
            await_answer(worker_port, "Error: the worker has stood still")
        await_answer(worker_port, "ok")
        await_answer(stuck_port, "Error: the beat has stood still")
        await_answer(beat_port, "ok")
        product.processes[-1].kill()  # it would take seconds to give up on its broker
        product.processes[-1].wait()
        assert len(product.family()) == 2, "on Kubernetes, beat starts no Ray head"
