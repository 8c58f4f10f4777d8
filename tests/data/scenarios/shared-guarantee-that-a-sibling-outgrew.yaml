about: Once its leaves have filled a shared guarantee, the job that was sheltered by it gives way to another department.
tree:
  name: root
  max: {gpu: 120}
  children:
    - {name: one, shared_guarantee: true, children: [{name: a, min: {gpu: 30}}, {name: b, min: {gpu: 30}}]}
    - {name: two, shared_guarantee: true, children: [{name: c, min: {gpu: 30}}, {name: d, min: {gpu: 30}}]}
jobs:
  - {name: first, quota: a, resources: {gpu: 48}, runs: 1000}
  - {name: sibling, quota: b, resources: {gpu: 30}, at: 10, runs: 1000}
  - {name: second, quota: c, resources: {gpu: 48}, at: 20, runs: 100}
expect:
  jobs: {first: {starts: [0, 120]}, sibling: {starts: [10]}, second: {starts: [20]}}
