apiVersion: v1
kind: ServiceAccount
metadata: {name: most-allocated-scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: most-allocated-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects: [{kind: ServiceAccount, name: most-allocated-scheduler}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: most-allocated-scheduler-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects: [{kind: ServiceAccount, name: most-allocated-scheduler}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: most-allocated-scheduler}
spec:
  replicas: 1 # it holds no lease, so never more
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: most-allocated-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: most-allocated-scheduler}
    spec:
      serviceAccountName: most-allocated-scheduler
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: config, configMap: {name: most-allocated-scheduler}}
      containers:
        - name: scheduler
          image: registry.k8s.io/kube-scheduler
          command: [kube-scheduler, --config=/config/most-allocated.yaml, --leader-elect=false, --secure-port=0]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
