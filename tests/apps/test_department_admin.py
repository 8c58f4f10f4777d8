import pytest
import yaml

from apps.accounts.models import Department, Member
from support.admin_forms import save

pytestmark = pytest.mark.django_db


def test_a_claim_and_a_members_limit_are_edited_and_outlast_other_saves(site, client):
    client.force_login(site.admin)
    text, member = Department.objects.get(name="text"), Member.objects.get(user=site.intern)

    def errors(row, **typed):
        return save(client, row, **typed)

    def exported():
        [entry] = (each for each in yaml.safe_load(site.export())["departments"] if each["name"] == "text")
        return entry.get("checkpoints"), [each["max"] for each in entry["members"] if "max" in each]

    assert "did you mean 8Gi" in errors(member, max="memory: 8GB")["max"][0]
    assert "the name of a volume claim" in errors(text, checkpoints="My Claim")["checkpoints"][0]
    assert errors(member, max="cpu: 8\r\nmemory: 4Gi") == errors(text, checkpoints="saved") == {}
    assert errors(text) == errors(member) == {}
    assert exported() == ("saved", [{"cpu": 8, "memory": "4Gi"}])
    assert errors(member, max="") == errors(text, checkpoints="") == {}
    assert exported() == (None, [])
