about: >-
  A part of a GPU takes the smallest slice that has room, and is charged as that part, on the pool too.
  Whole GPUs are kept out of a pool that shares its own.
tree: {name: root, children: [{name: team, max: {gpu@sliced: 0.5}}]}
pools:
  - {name: sliced, nodes: 1, node: {gpu: 8}, gpu_slices: {gpu: 0.25}, price: 1}
  - name: mig
    nodes: 1
    node: {nvidia.com/mig-2g.20gb: 1, nvidia.com/mig-3g.40gb: 1}
    gpu_slices: {nvidia.com/mig-2g.20gb: 0.285, nvidia.com/mig-3g.40gb: 0.428}
    price: 2
  - {name: whole, nodes: 1, node: {gpu: 8}, price: 3}
jobs:
  - {name: quarter, quota: team, resources: {gpu: 0.25}, count: 3, runs: 100}
  - {name: third, quota: team, resources: {gpu: 0.33}, count: 2, runs: 50}
  - {name: one, quota: team, resources: {gpu: 1}, runs: 100}
  - {name: half, quota: team, resources: {gpu: 0.5}, runs: 100}
expect:
  jobs:
    quarter-1: {starts: [0], pools: {head: sliced}}
    quarter-2: {starts: [0], pools: {head: mig}}
    third-0: {starts: [0], pools: {head: mig}}
    third-1: {starts: [50]}
    one: {starts: [0], pools: {head: whole}}
    half: {state: refused, reason: "pool mig has no slice of 0.5 of a GPU (the largest is 0.428); pool whole has no gpu_slices"}
