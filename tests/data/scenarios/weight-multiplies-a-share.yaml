about: A team of weight 3 gets three turns for each of the other's.
tree: {name: root, max: {gpu: 1}, children: [{name: light}, {name: heavy, weight: 3}]}
jobs:
  - {name: light, quota: light, resources: {gpu: 1}, count: 2, runs: 100}
  - {name: heavy, quota: heavy, resources: {gpu: 1}, count: 5, at: 1, runs: 100}
expect: {jobs: {heavy-2: {starts: [300]}, light-1: {starts: [400]}}}
