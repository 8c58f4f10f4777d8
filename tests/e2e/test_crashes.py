import pytest

from fairturn.backends.local.head import HeadAddress
from support.main_job import gated
from support.product import Product, by_name, is_forecaster, survivors
from support.ray_head import own_output
from support.waiting import eventually

pytestmark = pytest.mark.e2e


def test_after_sigkill_no_ray_is_left_and_every_job_finishes(tmp_path):
    with Product(tmp_path) as product:
        up = product.up()
        assert "already running" in product.run("up", "--port", 0, expect=2).stderr
        assert [quota["path"] for quota in product.client().quotas()] == ["root", "root/default"]
        whole_machine = {"cpu": product.client().quotas()[0]["max"]["cpu"]}
        running, waiting = (
            product.client().submit({"entrypoint": gated(product, "go", "echo done"), "resources": whole_machine})
            for _ in range(2)
        )
        eventually(lambda: "\nwaiting\n" in product.log(running))
        family, token, head = product.family(), product.client().token, HeadAddress.read(product.home)
        assert {"raylet", "gcs_server"} <= by_name(family).keys()
        up.kill()
        eventually(lambda: not survivors(family))
        assert not head.temp_dir.exists()

        (tmp_path / "go").touch()
        product.up()
        assert (product.client().token, len(product.logins()), len(set(product.logins()))) == (token, 2, 1)
        outcomes = [
            [each["outcome"] for each in product.wait_for(job, "succeeded")["attempts"]] for job in (running, waiting)
        ]
        assert outcomes == [["lost", "succeeded"], ["succeeded"]]
        assert "\nwaiting\n" in product.log(running, attempt=1)
        assert product.log(running).endswith("done\n")

        # Ray alone dies: its processes go, and a new head takes its place.
        ray = [each for each in product.family()[1:] if not is_forecaster(each)]
        by_name(ray)["gcs_server"].kill()
        eventually(lambda: not survivors(ray))
        assert own_output(product.run("submit", "--wait", "--", "echo", "again").stdout).endswith("again\n")
