import contextlib
import subprocess
import sys
import sysconfig
import urllib.request
import venv

import psutil
import pytest

from support.paths import ROOT
from support.product import Product, survivors
from support.waiting import eventually

pytestmark = pytest.mark.e2e


def install_wheel(folder):
    """In an environment that borrows this one's dependencies, but not the .pth file that points to the checkout."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT], check=True)
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    location = subprocess.check_output(
        [python, "-c", "import fairturn; print(fairturn.__file__)"], cwd=folder, text=True
    )
    assert location.startswith(str(packages))
    assert (packages / "fairturn/server/demo_files/site.yaml").exists()
    return str(folder / "bin" / "fairturn")


def listening_on(processes):
    addresses = set()
    for process in survivors(processes):
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # either, for one that is exiting
            addresses |= {each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
    return {address.removeprefix("::ffff:") for address in addresses}


def test_the_demo_runs_from_a_wheel_on_a_new_home(tmp_path):
    with Product(tmp_path, [install_wheel(tmp_path / "my env")], new=True) as product:
        up = product.up("--demo")
        assert ("CPUs are pretend" in product.output.read_text(), len(product.logins())) == (True, 5)
        assert (product.home.path / "client.json").stat().st_mode & 0o777 == 0o600
        client = product.client()
        for page in ("/login/", "/static/vendor/tabler/tabler.min.css", "/static/admin/css/base.css"):
            with urllib.request.urlopen(client.url + page) as response:
                assert response.status == 200

        borrower = eventually(lambda: next((job for job in client.jobs() if job["name"] == "count-words"), None))
        eventually(lambda: "part 1 of 10" in product.log(borrower))
        assert listening_on(product.family()) == {"127.0.0.1"}

        # Fairturn's own `apps` and `platform` folders must not hide a job's.
        (tmp_path / "own" / "apps").mkdir(parents=True)
        (tmp_path / "own" / "apps" / "mine.py").write_text("import platform; print('mine on', platform.system())")
        own = product.run("submit", "--working-dir", "own", "--wait", "--", "python -m apps.mine", user="video-intern")
        assert "mine on" in own.stdout

        family = product.family()
        up.terminate()
        assert up.wait() == 0
        assert survivors(family) == []
        assert "Traceback" not in product.output.read_text()
