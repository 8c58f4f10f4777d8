import pytest

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_documents
from fairturn.domain.resources import describe
from fairturn.domain.site.catalogue import read_catalogue, write_catalogue
from fairturn.domain.site.reader import read_site
from fairturn.domain.site.writer import write_site
from support.paths import EXAMPLES
from support.scenarios import play

CATALOGUE = read_catalogue((EXAMPLES / "instance-catalogue.csv").read_bytes(), [])
EUROPEAN = "Prices\r\nInstance Type;vCPUs;Memory (GiB);Price;\r\na1.big;4;16;1,006 €;\r\n;;\r\na1.small;1;0,5;0,05 €;"
HEADER = "name,cpu,memory,gpus,gpu_maker,gpu_model,price,spot_price\n"


def read(text, warnings=None):
    documents = read_documents(f"tree: {{name: root}}\n{text}", [] if warnings is None else warnings)
    return read_site(documents, catalogue=CATALOGUE)


def pools(template, more=""):
    return f"pools: [{{name: p, max_nodes: 2, {more} template: {{{template}}}}}]"


@pytest.mark.parametrize(
    "content",
    [
        b"name,cpu,memory,price\na1.big,4,16Gi,1.006\na1.small,1,512Mi,0.05\n",
        EUROPEAN.encode("utf-16"),
        b"price\tname\tcpu\tmemory\tspot\n$0.0500000000\ta1.small\t1.0\t512 MiB\tN/A\n$1.006\t a1.big\t4\t16 GB\t-\n",
    ],
    ids=["plain", "european", "pasted"],
)
def test_a_catalogue_reads_the_same_however_it_was_saved(content):
    found = [(each.name, each.family, each.cpu, each.memory, each.price) for each in read_catalogue(content, [])]
    assert found == [("a1.big", "a1", 4000, 2**34 * 1000, 1_006_000), ("a1.small", "a1", 1000, 2**29 * 1000, 50_000)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A,1,1Gi,,,,1,", "name: A is already on line 2"),
        ("=cmd(),1,1Gi,,,,1,", "name: .* is not allowed"),
        ("b,1,1Gi,1,nvidia,@SUM(A1),1,", "gpu_model: .* is not allowed"),
        ("b,0,1Gi,,,,1,", "cpu: must be above 0"),
        ("b,4,16384,,,,1,", "memory: '16384' is unlikely"),
        ("b,1,1Gi,1,,T4,1,", "gpu_maker: must be one of nvidia"),
        ("b,1,1Gi,,nvidia,T4,1,", "gpus: must say how many"),
        ("b,1,1Gi,,,,,", "price: is required"),
        ("b,1,1Gi,,,,-1,", "price: '-1' is not allowed"),
        ('b,1,1Gi,,,,"1,500",', "price: '1,500' is ambiguous"),
        ("b,1,1Gi,,,,€1,", "price: is in €, but earlier prices are in"),
        ("b,1,1Gi,,,,1,0", "spot_price: is 0"),
        ("b,1,1Gi", "the row has 3 cells"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, message):
    with pytest.raises(InvalidInput, match=f"^line 4: {message}"):
        read_catalogue(f"{HEADER}a,1,1Gi,,,,$1,\n\n{row}\n", [])


@pytest.mark.parametrize(
    ("template", "names"),
    [
        ("families: [M6i, c7*]", "m6i.xlarge m6i.4xlarge c7g.8xlarge"),
        ("exclude_families: [t*, m*], max: {memory: 64Gi}, arch: x86_64", "c6i.2xlarge c6i.8xlarge"),
        ("optimised: compute, min: {cpu: 32}", "c7g.8xlarge c6i.8xlarge"),
        ("optimised: storage", "i4i.4xlarge"),
        ("min: {memory: 128Gi}, families: '*'", "r6i.4xlarge i4i.4xlarge"),
        ("families: g5", "g5.2xlarge g5.12xlarge"),
        ("gpu_maker: AMD", "g4ad.4xlarge"),
        ("min: {gpu: 8}", "p4d.24xlarge p5.48xlarge"),
        ("min: {gpu: 8}, capacity: spot", "p4d.24xlarge"),
        ("gpu_model: [t4, A10G], max: {gpu: 1}", "g4dn.xlarge g5.2xlarge"),
    ],
)
def test_what_matches_cheapest_first(template, names):
    assert [each.name for each in read(pools(template)).pools[0].instance_types] == names.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pools("gpu_model: A100, arch: arm64"), r"template.arch: .* arch arm64 removed the last candidate \(p4d"),
        (pools("gpu_model: T4, min: {cpu: 64}"), r"min cpu 64 removed the last 2 candidates \(g4dn.12xlarge, g4dn.x"),
        (pools("gpu_model: H100, capacity: spot-with-fallback"), "capacity spot, which needs a spot_price, removed"),
        (pools("gpu_model: B200"), "the catalogue has A100, A10G, H100"),
        (pools("families: [m6ii]"), "did you mean 'm6i'"),
        (pools("min: {cpu: 64}"), "asking for no GPU .* removed the last 2"),
        (pools("overhead: {cpu: 32}"), "the overhead, which leaves nothing, removed"),
        (pools("min: {memory: 64}"), "did you mean 64Gi"),
        (pools("min: {cpu: 8}, max: {cpu: 4}"), "cpu 8 is above its max"),
        (pools("labels: {karpenter.sh/nodepool: a}"), "Karpenter keeps that domain"),
        (pools("", "selector: {kubernetes.io/arch: arm64},"), "use the template's arch"),
        (pools("labels: {a: b}", "selector: {a: c},"), "selects a: c, but the template gives its nodes b"),
        (pools("taints: [{key: a}, {key: a, value: b}]"), "the taint a is given twice"),
        (pools("capacity: on-demand", "spot: true,"), "the pool says spot: true"),
        (pools("node_class: {kind: AKSNodeClass}"), "node_class.group: is required"),
        (pools("", "node: {cpu: 4},"), "cpu and memory come from the catalogue"),
        (pools("capacity: spot-with-fallback").replace("[", "[{name: p-on-demand}, "), "used twice, since spot-with"),
        (pools("labels: {a: b}").replace("[", "[{name: q, selector: {a: b}}, "), "would belong to the pool q"),
        ("pools: [{name: p, template: {}}]", "max_nodes: is required with a template"),
        ("pools: [{name: P_1, max_nodes: 1, template: {}}]", "to name its NodePool"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InvalidInput, match=message):
        read(text)


def test_what_follows_from_a_template():
    text = pools("gpu_model: a10g, capacity: spot-with-fallback, labels: {a: b}, taints: [{key: gpu}]")
    spot, fallback = read(text).pools
    assert [(pool.name, pool.spot, pool.price, pool.gpu_model, pool.selector) for pool in (spot, fallback)] == [
        ("p", True, 500_000, "A10G", {"fairturn.io/pool": "p"}),
        ("p-on-demand", False, 1_200_000, "A10G", {"fairturn.io/pool": "p-on-demand"}),
    ]
    assert fallback.tolerations == ({"key": "gpu", "effect": "NoSchedule"},)
    assert describe(spot.instance_types[0].size) == "cpu 7.5, memory 28979Mi, nvidia.com/gpu 1"
    assert spot.instance_types[0].labels == {
        "a": "b",
        "node.kubernetes.io/instance-type": "g5.2xlarge",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "fairturn.io/gpu-model": "A10G",
        "karpenter.sh/capacity-type": "spot",
    }
    sliced = pools("overhead: {cpu: 2, memory: 152Gi}", "gpu_model: A100, gpu_slices: {a.io/mig-1g: 0.142}, price: 9,")
    (pool,) = read(sliced).pools
    assert (describe(pool.node), pool.price) == ("cpu 94, memory 1000Gi, a.io/mig-1g 56", 9_000_000)
    assert read(pools("gpu_maker: aws")).pools[0].node["aws.amazon.com/neuron"] == 1000


def test_doubtful_templates_are_accepted_with_a_warning():
    warnings = []
    read(pools("families: [g5, m7g, m9]"), warnings)
    assert [warning.message.removeprefix("the pool p ").split(",")[0] for warning in warnings] == [
        "names the family m9",
        "mixes types with and without GPUs",
        "mixes amd64 and arm64",
    ]


def test_exports_read_back_the_same_and_hold_nothing_derived():
    site = read_site(read_documents((EXAMPLES / "node-templates.yaml").read_text(), []), catalogue=CATALOGUE)
    text = write_site(site)
    assert read_site(read_documents(text, []), catalogue=read_catalogue(write_catalogue(CATALOGUE), [])) == site
    assert [word for word in ("selector", "tolerations", "price", "node:", "-on-demand") if word in text] == []


def test_a_scenario_names_its_catalogue_and_spot_falls_back():
    text = (EXAMPLES / "node-templates.yaml").read_text() + (
        "jobs: [{name: a, runs: 9, spot: true, stuck: 1,\n"
        "        workers: [{name: w, resources: {gpu: 1}, gpu_models: [A10G]}]}]\n"
    )
    attempts = play(f"{text}catalogue: instance-catalogue.csv", EXAMPLES)["a"]["attempts"]
    assert [(each["pools"]["w"], each["outcome"]) for each in attempts] == [
        ("a10g", "recycled"),
        ("a10g-on-demand", "succeeded"),
    ]
    with pytest.raises(InvalidInput, match="there is no instance catalogue"):
        play(text)
