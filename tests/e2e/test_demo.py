import contextlib

import psutil
import pytest

from support.product import Product, survivors
from support.waiting import eventually

pytestmark = pytest.mark.e2e


def listening_on(processes):
    addresses = set()
    for process in survivors(processes):
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # either, for one that is exiting
            addresses |= {each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
    return {address.removeprefix("::ffff:") for address in addresses}


def test_the_demo_plays_out_and_starting_it_again_duplicates_and_resets_nothing(tmp_path):
    with Product(tmp_path) as product:
        up = product.up("--demo")
        assert "CPUs are pretend" in product.output.read_text()
        client = product.client()
        borrower = eventually(lambda: next((job for job in client.jobs() if job["name"] == "count-words"), None))
        eventually(lambda: "part 1 of 10" in product.log(borrower))
        assert listening_on(product.family()) == {"127.0.0.1"}
        eventually(lambda: client.job(borrower["id"])["attempts"][0]["outcome"] == "preempted")
        assert [job["demand"]["cpu"] for job in client.jobs()] == [31] * 5
        product.cancel_all()
        client.apply("queues: {}")
        before = client.export()
        up.terminate()
        up.wait()

        product.up("--demo")
        # By the time that Ray has started and a job is admitted, the demo has long had its chance to submit.
        probe = product.client("video-intern").submit({"entrypoint": "true"})
        eventually(lambda: product.client().job(probe["id"])["attempts"])
        assert (len(list(product.client().jobs())), product.client().export()) == (5 + 1, before)
        assert (len(product.logins()), len(set(product.logins()))) == (10, 5)
