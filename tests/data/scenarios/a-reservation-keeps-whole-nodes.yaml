about: Small jobs cannot keep both nodes busy for ever, but they may use another pool, and CPUs that it does not need.
tree: {name: root, children: [{name: team}]}
settings: {reserve_after: 0}
pools:
  - {name: big, nodes: 2, node: {cpu: 8, gpu: 4}, price: 1}
  - {name: small, nodes: 1, node: {cpu: 8, gpu: 1}, price: 2}
jobs:
  - {name: a, quota: team, resources: {gpu: 3}, runs: 500}
  - {name: b, quota: team, resources: {gpu: 3}, runs: 100}
  - {name: large, quota: team, resources: {cpu: 2, gpu: 4}, at: 1, runs: 100}
  - {name: elsewhere, quota: team, resources: {gpu: 1}, at: 2, runs: 1000}
  - {name: waits, quota: team, resources: {gpu: 1}, at: 3, runs: 1000}
  - {name: cpu, quota: team, resources: {cpu: 6}, pools: [big], at: 4, runs: 1000}
expect:
  jobs: {large: {starts: [100]}, elsewhere: {starts: [2], pools: {head: small}}, waits: {starts: [100]}, cpu: {starts: [4]}}
