from support.scenarios import play

SITE = """
tree: {name: root, children: [{name: owner, min: {gpu: 500}}, {name: guest}]}
pools: [{name: p, nodes: 120, node: {gpu: 2}}]
jobs:
  - {name: old, quota: guest, resources: {gpu: 1}, count: COUNT, runs: 9d}
  - {name: safe, quota: owner, resources: {gpu: 1}, at: 1, runs: 9d}
  - {name: young, quota: guest, resources: {gpu: 1}, count: 3, at: 1d, runs: 9d}
  - {name: mine, quota: owner, resources: {gpu: 2}, at: 1d1m, runs: 1}
""".replace("COUNT", "236")


def preempted(jobs):
    return [name for name, job in jobs.items() if job["attempts"][0]["outcome"] == "preempted"]


def test_a_reclaim_clears_the_node_with_the_youngest_work_that_can_be_cleared():
    assert preempted(play(SITE)) == ["young-1", "young-2"]


def test_every_node_is_tried_if_the_cheapest_cannot_be_cleared():
    """Each of twenty young jobs shares its node with one that is safe."""
    pairs = "".join(
        f"  - {{name: {kind}{n}, quota: {quota}, resources: {{gpu: 1}}, at: {1000 + 2 * n + late}, runs: 9d}}\n"
        for n in range(20)
        for late, (kind, quota) in enumerate([("safe", "owner"), ("young", "guest")])
    )
    head, _, _, mine = SITE.replace("236", "200").rsplit("  - ", 3)
    assert [name[:3] for name in preempted(play(f"{head}{pairs}  - {mine}"))] == ["old", "old"]
