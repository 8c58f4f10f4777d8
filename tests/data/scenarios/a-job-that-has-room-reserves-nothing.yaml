about: A job that only waits behind a reservation does not stop backfill.
tree: {name: root, max: {cpu: 10}, children: [{name: q}]}
settings: {reserve_after: 0}
jobs:
  - {name: run, quota: q, resources: {cpu: 2}, runs: 10000, time_limit: 10000}
  - {name: big, quota: q, resources: {cpu: 10}, at: 1, runs: 100}
  - {name: mid, quota: q, resources: {cpu: 8}, at: 2, runs: 100}
  - {name: short, quota: q, resources: {cpu: 1}, at: 3, runs: 10, time_limit: 10}
expect: {jobs: {short: {starts: [3]}, big: {starts: [10000]}}}
