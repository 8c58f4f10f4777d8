about: A victim that started minutes ago goes first, though another leaf is further over its guarantee.
tree: {name: root, max: {gpu: 5}, children: [{name: owner, min: {gpu: 1}}, {name: far}, {name: near}]}
jobs:
  - {name: old, quota: far, resources: {gpu: 4}, runs: 1d}
  - {name: fresh, quota: near, resources: {gpu: 1}, at: 10h, runs: 1h}
  - {name: mine, quota: owner, resources: {gpu: 1}, at: 10h5m, runs: 100}
expect: {preemptions: 1, jobs: {old: {starts: [0]}}}
