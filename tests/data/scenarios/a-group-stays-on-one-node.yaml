about: >-
  Room that is split over two nodes is no use to a group that must share one, and its owner clears only one.
  Simulated nodes have no labels, so a pool is one zone.
tree: {name: root, children: [{name: owner, min: {gpu: 4}}, {name: guest}]}
pools:
  - {name: gpu, nodes: 2, node: {cpu: 8, gpu: 4}}
jobs:
  - {name: long, quota: guest, resources: {gpu: 3}, runs: 1000}
  - {name: short, quota: guest, resources: {gpu: 3}, runs: 100}
  - {name: zone, quota: guest, workers: [{replicas: 2, resources: {gpu: 1}, same: zone}], at: 1, runs: 10}
  - {name: node, quota: guest, workers: [{replicas: 2, resources: {gpu: 1}, same: node}], at: 20, runs: 1000}
  - {name: claim, quota: owner, workers: [{replicas: 4, resources: {gpu: 1}, same: node}], at: 110, runs: 10}
  - {name: never, quota: guest, workers: [{replicas: 5, resources: {gpu: 1}, same: node}], runs: 10}
expect:
  preemptions: 1
  jobs:
    zone: {starts: [1]}
    node: {starts: [100, 120]}
    claim: {starts: [110]}
    never: {state: refused, reason: "for group workers-1 on one node, room on none of 2 nodes (the largest has 4)"}
