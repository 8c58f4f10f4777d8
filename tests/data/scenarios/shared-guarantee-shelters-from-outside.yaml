about: A department's plain borrower gives way before the cheaper job that its shared guarantee covers.
tree:
  name: root
  max: {gpu: 10}
  children:
    - {name: dept, min: {gpu: 6}, shared_guarantee: true, children: [{name: a}, {name: b}]}
    - {name: other, min: {gpu: 4}}
jobs:
  - {name: covered, quota: a, resources: {gpu: 4}, runs: 1000}
  - {name: beyond, quota: a, resources: {gpu: 6}, at: 1, runs: 1000}
  - {name: early, quota: other, resources: {gpu: 4}, at: 500, runs: 10}
expect: {preemptions: 1, jobs: {covered: {starts: [0]}, early: {starts: [500]}}}
