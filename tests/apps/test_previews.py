import json

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.db import connection

from apps.jobs import attempts, control
from apps.siteconfig import previews, rehearsal
from fairturn.cli.main import main
from fairturn.domain.errors import Forbidden
from fairturn.domain.fields import read_documents
from support.clock import Clock
from support.site import attempt_of, end, run_pass, state, token_for

pytestmark = pytest.mark.django_db


def tree(algorithm="", intern="", most=40):
    """The text department's quotas. Nobody is guaranteed anything unless it is said."""
    return f"""
tree:
  name: root
  children:
    - name: group-text
      max: {{cpu: {most}}}
      children: [{{name: algorithm-text, {algorithm}}}, {{name: intern-text, {intern}}}]
    - {{name: group-video, children: [{{name: algorithm-video}}, {{name: intern-video}}]}}
"""


GUARANTEED = tree(algorithm="min: {cpu: 20}")


@pytest.fixture(autouse=True)
def no_guarantees(site):
    site.apply(tree())


def preview(site, text, **options):
    return previews.preview(actor=site.admin, documents=read_documents(text, []), **options)


def ids(listing):
    return [job.id for job in listing.jobs]


def everything_stored():
    return {model: list(model.objects.order_by("pk").values()) for model in apps.get_models()}


def test_it_foresees_what_applying_does_and_changes_nothing(site):
    borrower = site.running(site.intern, cpu=39)
    owner, other = site.submit(site.engineer, cpu=10), site.submit(site.intern, cpu=5, priority=1)
    run_pass()
    before = everything_stored()
    effects = preview(site, GUARANTEED).effects
    assert everything_stored() == before
    assert [(job.id, job.for_job.id) for job in effects.preempted.jobs] == [(borrower.pk, owner.pk)]
    assert (ids(effects.started), effects.cut_short) == ([owner.pk, other.pk], False)

    site.apply(GUARANTEED)
    run_pass()
    run_pass()
    assert [state(job) for job in (borrower, owner, other)] == ["queued", "starting", "starting"]


def test_what_would_happen_anyway_is_left_out(site):
    site.apply(GUARANTEED)
    site.running(site.intern)
    site.submit(site.engineer, cpu=20)
    site.submit(site.outsider)
    assert preview(site, "settings: {max_recycles: 1}").effects == previews.Effects()


def test_a_preemption_that_the_minimum_runtime_only_delays_is_shown(site):
    site.apply("settings: {min_runtime: 1h}")
    borrower, _ = site.running(site.intern), site.submit(site.engineer, cpu=20)
    (victim,) = preview(site, GUARANTEED).effects.preempted.jobs
    assert (victim.id, "minimum runtime" in victim.reason) == (borrower.pk, True)
    site.apply(GUARANTEED)
    assert preview(site, "settings: {min_runtime: 2h}").effects.preempted.total == 0
    assert ids(preview(site, "settings: {min_runtime: 0}").effects.preempted) == [borrower.pk]


def test_jobs_become_impossible_and_possible_again(site, monkeypatch):
    monkeypatch.setattr(previews, "MAX_LISTED", 2)
    site.running(site.intern, cpu=40)
    held, queued, _ = (site.submit(site.intern) for _ in range(3))
    site.submit(site.intern, cpu=8)
    control.hold(actor=site.intern, job_id=held.pk)
    effects = preview(site, tree(most=8)).effects
    assert (effects.impossible.total, ids(effects.impossible)) == (3, [held.pk, queued.pk])
    assert effects.impossible.jobs[0].reason.endswith("root/group-text: request 31, max 8")
    assert effects.preempted.total == 0
    site.apply(tree(most=8))
    assert preview(site, tree(most=9)).effects.impossible.total == 0
    assert preview(site, tree()).effects.possible_again.total == 3


def test_a_shorter_start_timeout_frees_room(site, monkeypatch):
    clock = Clock(monkeypatch)
    slow, behind = site.submit(site.intern), site.submit(site.intern)
    run_pass()
    attempts.claim(attempt_of(slow), clock.origin)
    clock.go_to(120)
    effects = preview(site, "settings: {start_timeout: 1m}").effects
    assert (ids(effects.timed_out), ids(effects.started)) == ([slow.pk], [behind.pk])


def test_a_flood_of_starts_is_cut_short(site, monkeypatch):
    monkeypatch.setattr(rehearsal, "MAX_TURNS", 2)
    site.running(site.intern, cpu=40)
    for _ in range(4):
        site.submit(site.intern, cpu=1)
    effects = preview(site, tree(most=80)).effects
    assert (effects.started.total, effects.cut_short) == (2, True)


@pytest.fixture
def past(site, monkeypatch):
    """The intern ran 31 CPUs for 1,000 s, and from 100 s on, the engineer waited to run 20 for 200 s."""
    clock = Clock(monkeypatch)
    first = site.running(site.intern)
    clock.go_to(100)
    second = site.submit(site.engineer, cpu=20)
    for moment, job in ((1000, first), (1200, second)):
        clock.go_to(moment)
        end(job)
        run_pass()


def test_the_replay_says_how_each_teams_waits_would_have_differed(site, past):
    teams = preview(site, GUARANTEED).replay.teams
    waits = {team: (each.current.wait["mean"], each.new.wait["mean"]) for team, each in teams.items()}
    assert waits == {"algorithm-text": (900, 0), "intern-text": (0, 200)}
    intern = teams["intern-text"].new
    assert (intern.preemptions, intern.lost_hours) == (1, {"cpu": pytest.approx(31 * 100 / 3600)})
    assert preview(site, GUARANTEED, window=0).replay is None


@pytest.mark.parametrize("change", [tree(algorithm="max: {cpu: 10}"), tree().replace("algorithm-text", "other")])
def test_refusing_a_job_that_waited_shortens_no_mean(site, past, change):
    total = preview(site, change + "departments: []").replay.total
    assert (total.jobs, total.compared, total.current.refused, total.new.refused) == (2, 1, 0, 1)
    assert total.current.wait == total.new.wait


def test_a_slow_replay_is_tried_with_fewer_jobs_and_then_given_up(site, past, monkeypatch):
    monkeypatch.setattr(previews, "REPLAY_TRIES", [(10, 0), (1, 60)])
    replay = preview(site, GUARANTEED).replay
    assert (replay.cut_short, "the latest 1 job" in replay.notes[0]) == (True, True)
    assert replay.teams["algorithm-text"].current.wait["mean"] == pytest.approx(900, abs=0.01)
    monkeypatch.setattr(previews, "REPLAY_TRIES", [(10, 0)])
    replay = preview(site, GUARANTEED).replay
    assert (replay.teams, "took too long" in replay.notes[0]) == (None, True)


def test_it_is_for_site_admins(site):
    with pytest.raises(Forbidden):
        previews.preview(actor=site.engineer, documents=read_documents(GUARANTEED, []))


@pytest.mark.parametrize(
    ("method", "query", "message"),
    [
        ("GET", "history=soon", "not a duration"),
        ("GET", "history=0", "must be above 0"),
        ("GET", "histry=7d", "did you mean 'history'"),
        ("PUT", "history=7d", "goes only with dry_run"),
    ],
)
def test_a_bad_query_is_refused(site, client, method, query, message):
    before, headers = site.export(), {"Authorization": f"Bearer {token_for(site.admin)}"}
    response = client.generic(method, f"/api/v1/config/?{query}", GUARANTEED, "application/yaml", headers=headers)
    assert (response.status_code, message in response.json()["detail"], site.export()) == (400, True, before)


@pytest.mark.django_db(transaction=True)
def test_from_the_terminal_and_with_no_lock_held_during_the_replay(site, live_server, monkeypatch):
    def run(*arguments, given=GUARANTEED):
        env = {"FAIRTURN_URL": live_server.url, "FAIRTURN_TOKEN": token_for(site.admin)}
        result = CliRunner().invoke(main, arguments, input=given, env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def watched_compare(*scenarios, seconds):
        in_a_transaction.append(connection.in_atomic_block)
        return compare(*scenarios, seconds=seconds)

    in_a_transaction, compare = [], previews.compare
    monkeypatch.setattr(previews, "compare", watched_compare)
    borrower, owner = site.running(site.intern, name="sweep"), site.submit(site.engineer, cpu=20, name="train")
    shown = run("apply", "-", "--dry-run")
    assert f"For job {owner.pk} of algorithm-text (train, by text-engineer)" in shown
    assert "1 h -> 0 s" in shown
    assert in_a_transaction == [False]
    answer = json.loads(run("apply", "-", "--dry-run", "--history", "0", "--json"))
    assert (answer["effects"]["preempted"]["jobs"][0]["id"], answer["replay"]) == (str(borrower.pk), None)
    monkeypatch.setattr(previews, "REPLAY_TRIES", [(10, 0)])
    assert "the replay took too long" in run("apply", "-", "--dry-run")
    replayed = json.loads(run("simulate", "-", "--json", given=run("export", "--history")))
    assert list(replayed["jobs"]) == [f"sweep-{borrower.pk}", f"train-{owner.pk}"]
