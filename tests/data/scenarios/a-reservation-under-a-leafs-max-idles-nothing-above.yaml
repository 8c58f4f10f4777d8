about: What must end in its own leaf frees its room in the root too.
tree: {name: root, max: {cpu: 16}, children: [{name: a, max: {cpu: 8}}, {name: b}]}
queues: {a: {priority: 1}}
jobs:
  - {name: a, quota: a, resources: {cpu: 8}, runs: 864000, count: 3}
  - {name: b, quota: b, resources: {cpu: 1}, at: 200000, runs: 60}
expect: {jobs: {b: {starts: [200000]}}}
