# The profile as a second scheduler: kubectl apply --kustomize platform/deploy/scheduler
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
images:
  - {name: registry.k8s.io/kube-scheduler, newTag: v1.34.3} # set this to your cluster's version
resources: [second-scheduler.yaml]
configMapGenerator:
  - {name: most-allocated-scheduler, files: [most-allocated.yaml]}
