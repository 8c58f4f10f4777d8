import pytest

from support.main_job import run_main_job

pytestmark = pytest.mark.e2e


def test_the_main_job_in_one_process(running):
    run_main_job(running)
    assert "Traceback" not in running.output.read_text()
