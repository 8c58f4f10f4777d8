about: Guarantees count parts of GPUs. Two GPUs that are cut in halves are four slices.
tree: {name: root, children: [{name: owner, min: {gpu: 0.5}}, {name: guest}]}
pools:
  - {name: mps, nodes: 1, node: {gpu: 2}, gpu_slices: {nvidia.com/gpu.shared: 0.5}}
jobs:
  - {name: guest, quota: guest, resources: {gpu: 0.5}, count: 4, runs: 100}
  - {name: owner, quota: owner, resources: {gpu: 0.5}, count: 2, at: 10, runs: 500}
expect:
  preemptions: 1
  jobs: {guest-3: {starts: [0, 100]}, owner-0: {starts: [10]}, owner-1: {starts: [100]}}
