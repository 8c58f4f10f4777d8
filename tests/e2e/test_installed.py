import subprocess
import sys
import sysconfig
import urllib.request
import venv

import pytest

from support.main_job import run_main_job
from support.paths import ROOT
from support.product import Product, survivors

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


def test_the_main_job_from_a_wheel_in_one_process(tmp_path):
    with Product(tmp_path, [install_wheel(tmp_path / "my env")], new=True) as product:
        up = product.up()
        assert (product.home.path / "client.json").stat().st_mode & 0o777 == 0o600
        assert [quota["path"] for quota in product.client().quotas()] == ["root", "root/default"]
        for page in ("/login/", "/static/vendor/tabler/tabler.min.css", "/static/admin/css/base.css"):
            with urllib.request.urlopen(product.client().url + page) as response:
                assert response.status == 200

        # Fairturn's own `apps` and `platform` folders must not hide a job's.
        (tmp_path / "own" / "apps").mkdir(parents=True)
        (tmp_path / "own" / "apps" / "mine.py").write_text("import platform; print('mine on', platform.system())")
        assert (
            "mine on"
            in product.run("submit", "--working-dir", "own", "--wait", "--", "python", "-m", "apps.mine").stdout
        )
        run_main_job(product)

        family = product.family()
        up.terminate()
        assert up.wait() == 0
        assert survivors(family) == []
        assert "Traceback" not in product.output.read_text()
        assert "use another --home" in product.run("up", "--demo", "--port", 0, expect=2).stderr
