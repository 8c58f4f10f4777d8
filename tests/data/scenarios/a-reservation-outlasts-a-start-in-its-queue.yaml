about: While an urgent job starts ahead of it, no other queue's job slips into its room.
tree: {name: root, max: {cpu: 10}, children: [{name: a}, {name: b}]}
queues: {a: {priority: 1}}
settings: {reserve_after: 0}
jobs:
  - {name: run, quota: a, resources: {cpu: 5}, runs: 100, time_limit: 100}
  - {name: big, quota: a, resources: {cpu: 10}, at: 1, runs: 100}
  - {name: long, quota: b, resources: {cpu: 4}, at: 2, runs: 50000}
  - {name: urgent, quota: a, priority: 1, resources: {cpu: 1}, at: 10, runs: 5, time_limit: 5}
expect: {jobs: {big: {starts: [100]}, urgent: {starts: [10]}}}
