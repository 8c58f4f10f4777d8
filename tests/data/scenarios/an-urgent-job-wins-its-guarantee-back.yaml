about: A job that cannot borrow preempts in its queue for the guarantee, and waits until that is free, though the site has room.
tree: {name: root, max: {gpu: 16}, children: [{name: team, min: {gpu: 4}}]}
queues: {team: {preempt_lower_priority: true}}
jobs:
  - {name: low, quota: team, resources: {gpu: 2}, stops_in: 20, runs: 1000}
  - {name: lowest, quota: team, resources: {gpu: 2}, priority: -1, stops_in: 20, runs: 1000}
  - {name: urgent, quota: team, resources: {gpu: 2}, priority: 1, preemptible: false, at: 10, runs: 100}
expect: {preemptions: 1, jobs: {urgent: {starts: [30]}, low: {starts: [0]}}}
