about: A department with 60 GPUs split 30 and 30 claims 48 for one job, which is still a borrower to its sibling.
tree:
  name: root
  max: {gpu: 60}
  children:
    - {name: dept, shared_guarantee: true, children: [{name: a, min: {gpu: 30}}, {name: b, min: {gpu: 30}}]}
    - {name: guest}
jobs:
  - {name: guest, quota: guest, resources: {gpu: 60}, runs: 1000}
  - {name: large, quota: a, resources: {gpu: 48}, at: 10, runs: 100}
  - {name: sibling, quota: b, resources: {gpu: 30}, at: 20, runs: 50}
expect:
  jobs: {large: {starts: [10, 70]}, sibling: {starts: [20]}, guest: {starts: [0, 170]}}
