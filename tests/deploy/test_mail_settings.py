import json

from support import chart, stack


def test_the_chart_and_compose_give_web_and_beat_the_mail_server_and_the_public_address():
    objects = chart.render({"email": {"from": "Queue <q@a.test>"}, "ingress": {"enabled": True, "host": "a.test"}})
    containers = [each["spec"]["template"]["spec"]["containers"][0] for each in objects if each["kind"] == "Deployment"]
    env = {each["name"]: {entry.pop("name"): entry for entry in each["env"]} for each in containers}
    assert {name for name in env if "FAIRTURN_EMAIL_URL" in env[name]} == {"web", "beat"}
    assert env["beat"]["FAIRTURN_EMAIL_URL"]["valueFrom"]["secretKeyRef"] == {"name": "fairturn", "key": "email-url"}
    assert env["beat"]["FAIRTURN_EMAIL_FROM"] == {"value": "Queue <q@a.test>"}
    assert env["beat"]["FAIRTURN_PUBLIC_URL"] == {"value": "https://a.test"}

    given = dict.fromkeys(("FAIRTURN_EMAIL_URL", "FAIRTURN_EMAIL_FROM", "FAIRTURN_PUBLIC_URL"), "given")
    config = stack.compose_config(FAIRTURN_SECRET_KEY="a", POSTGRES_PASSWORD="b", **given)
    for name in ("web", "beat"):
        assert given.items() <= json.loads(config.stdout)["services"][name]["environment"].items()
