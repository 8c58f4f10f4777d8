about: Half of a node at 10 an hour spends 10 in two hours. The month renews on 1 February.
tree: {name: root, children: [{name: dept, budget: {cost: 10, per: month}, children: [{name: a}, {name: b}]}]}
pools: [{name: p, nodes: 1, node: {cpu: 8, gpu: 2}, price: 10}]
jobs:
  - {name: spend, quota: a, resources: {cpu: 4, gpu: 1}, runs: 3h}
  - {name: just-before, quota: b, resources: {cpu: 0}, at: 7199, runs: 1}
  - {name: just-after, quota: b, resources: {cpu: 0}, at: 7200, runs: 1}
expect: {jobs: {spend: {state: succeeded}, just-before: {starts: [7199]}, just-after: {starts: [2678400]}}}
