# A kube-scheduler profile that fills nodes one at a time, so that whole nodes stay free for large jobs or to be removed.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: most-allocated
    percentageOfNodesToScore: 100 # or, past 100 nodes, the fullest and the planned ones may never be looked at
    plugins:
      multiPoint:
        disabled: # each can outweigh packing; the nodes that Fairturn prefers are meant to
          - name: NodeResourcesBalancedAllocation
          - name: ImageLocality
    pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List} # spread only the pods that ask for it
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources: # a device counts only for the pods that ask for it; add your MIG profiles
              - {name: cpu, weight: 1}
              - {name: memory, weight: 1}
              - {name: nvidia.com/gpu, weight: 10}
              - {name: nvidia.com/gpu.shared, weight: 10}
              - {name: amd.com/gpu, weight: 10}
              - {name: google.com/tpu, weight: 10}
              - {name: aws.amazon.com/neuron, weight: 10}
              - {name: aws.amazon.com/neuroncore, weight: 10}
              - {name: habana.ai/gaudi, weight: 10}
              - {name: gpu.intel.com/i915, weight: 10}
              - {name: gpu.intel.com/xe, weight: 10}
