{{- $name := include "fairturn.globalName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairturn.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
# Cluster-wide, Fairturn only reads: whether a job fits depends on every node and on every pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}.observer
  labels: {{- include "fairturn.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes, pods, events], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayclusters], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}.observer
  labels: {{- include "fairturn.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}.observer}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace | quote }}}
---
# Bound to Fairturn in each department's namespaces, and nowhere else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}.runner
  labels: {{- include "fairturn.labels" . | nindent 4 }}
rules:
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [get, create, patch, delete]}
  - {apiGroups: [ray.io], resources: [rayjobs/status], verbs: [patch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, patch, delete]} # patched to resize a job
  - {apiGroups: [batch], resources: [jobs], verbs: [get, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get, list]}
---
# Bound to a department's people in its namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}.user
  labels: {{- include "fairturn.labels" . | nindent 4 }}
rules:
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, patch, delete]} # a job's code
  - {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]} # `kubectl describe` shows events
  - {apiGroups: [""], resources: [services], verbs: [get, list]} # to port-forward to the head's
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]} # by WebSocket, and by SPDY
  {{- with .Values.extraUserRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
