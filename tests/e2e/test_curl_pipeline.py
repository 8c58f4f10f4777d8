import pytest

from support import manual

pytestmark = pytest.mark.e2e


def test_the_manuals_pipeline_runs_uploaded_code_to_its_end(running, tmp_path):
    client = running.client("text-intern")
    printed = manual.run_pipeline(tmp_path, client.url, client.token, "Submit", "Wait, and read the log")
    assert "trained for 42 epochs" in printed
