import pytest

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_documents
from fairturn.domain.site.model import Policy, QueueRules
from fairturn.domain.site.reader import read_site
from fairturn.domain.site.writer import write_site
from support.paths import EXAMPLES

DEMO = (EXAMPLES / "demo" / "site.yaml").read_text()


def read(text, base=None, warnings=None):
    return read_site(read_documents(text, [] if warnings is None else warnings), base)


def tree(children, root=""):
    return f"tree: {{name: root, {root} children: [{children}]}}\n"


def department(fields):
    return f"departments: [{{name: d, {fields}}}]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tree("{name: a}, {name: a}"), r"tree.children\[1\].name: the quota name 'a' is used twice"),
        (tree("{name: a, namespaces: [n]}, {name: b, namespaces: [n]}"), "'n' is on both a and b"),
        (tree("{name: a}", "namespaces: [n],"), "only a leaf can have namespaces"),
        (tree("{name: a, min: {memory: 2Gi}, max: {memory: 1Gi}}"), "min of 2Gi, above its max of 1Gi"),
        (tree("{name: a, mx: {cpu: 1}}"), "did you mean 'max'"),
        (tree("{name: a/b}"), "is not allowed"),
        (tree("{name: a, max: {cpu: }}"), "max.cpu: is required"),
        ("tree: " + "".join(f"{{name: q{n}, children: [" for n in range(21)) + "]}" * 21, "20 levels deep"),
        (tree("{name: a}") + "---\n" + tree("{name: b}"), "line 3: tree: tree is given a second time"),
        ("queues: {group-text: {priority: 1}}", "no leaf quota 'group-text'"),
        ("queues: {intern-text: {policy: Fifo}}", "not a policy"),
        ("departments:\n", "is blank"),
        (department("quota: nowhere"), "'nowhere', which is not in the tree"),
        ("departments: [{name: a, quota: root}, {name: b, quota: intern-text}]", "belong to both a and b"),
        (department("quota: group-text, roles: [{name: r, quotas: [intern-video]}]"), "does not own"),
        (department("quota: root, roles: [{name: r, default_priority: 2, max_priority: 1}]"), "above the role's"),
        (department("quota: root, members: [{user: u, role: boss}]"), "role 'boss', which the department does not"),
        ("settings: {start_timeout: 0}", "must be above 0"),
        (tree("{name: a}"), "department text owns the quota 'group-text', which is not in the tree"),
        ("kind: Queue\nmetadata: {name: q}\n", "matches no leaf"),
        ("kind: Queue\nmetadata: {name: intern-text}\nsepc: {}\n", "did you mean 'spec'"),
        ("kind: RayJob\n", "expected a site file"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InvalidInput, match=message):
        read(text, read(DEMO))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tree("{name: a, max: {cpu: 9}}", "max: {cpu: 8},"), "its parent root allows only 8"),
        (tree("{name: a, min: {cpu: 5}}, {name: b, min: {cpu: 5}}", "min: {cpu: 8},"), "add up to 10"),
        (tree("{name: a, min: {cpu: 1}}, {name: b, min: {cpu: 1, gpu: 1}}"), "a is guaranteed no nvidia.com/gpu"),
        (tree("{name: a}", "min: {cpu: 8},"), "no leaf below it can claim"),
        (tree("{name: a, min: {jobs: 2}}"), "counts in max only"),
        (tree("{name: a, max: {gpu@a100: 2}}"), "no such pool"),
        ("kind: ElasticQuotaTree\nspec: {root: {name: root, attributes: {}}}", "not a field that Fairturn knows"),
        (tree("{name: a, shared_guarantee: true}"), "has no effect here"),
    ],
)
def test_warnings(text, message):
    warnings = []
    read(text, warnings=warnings)
    assert len(warnings) == 1
    assert message in warnings[0].message


def test_an_elastic_quota_tree_is_the_same_tree():
    assert read((EXAMPLES / "elastic-quota-tree.yaml").read_text()).tree == read(DEMO).tree


def test_a_key_left_out_stays_and_a_stated_one_is_replaced_whole():
    base = read(DEMO)
    site = read("queues: {intern-text: {policy: Priority, priority: 1}}", base)
    assert (site.tree, site.departments) == (base.tree, base.departments)
    assert (site.queues["intern-text"], site.queues["algorithm-text"]) == (QueueRules(1), QueueRules())


@pytest.mark.parametrize(
    "metadata",
    [
        "{name: q, annotations: {koord-queue/available-quota: algorithm-text}}",
        "{name: root-group-text-algorithm-text-algorithm-text, namespace: intern-text}",
        "{name: q, namespace: algorithm-text}",
    ],
)
def test_a_queue_document_changes_only_what_it_states(metadata):
    base = read(DEMO)
    site = read(f"kind: Queue\nmetadata: {metadata}\nspec: {{queuePolicy: Block}}\n", base)
    assert site.queues == {**base.queues, "algorithm-text": QueueRules(2, Policy.BLOCK)}


def test_a_written_site_reads_back():
    odd = tree("{name: 'on', max: {cpu: 1E, memory: 2147483647Gi, gpu: 0.25}}, {name: '010'}, {name: 'null'}")
    for text in (DEMO, odd + "settings: {oversell: 1.5, min_runtime: 0.5}\nqueues: {'on': {paused: true}}"):
        assert read(write_site(read(text))) == read(text)
