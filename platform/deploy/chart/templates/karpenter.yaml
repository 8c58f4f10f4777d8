{{- if .Values.karpenter.enabled }}
{{- $name := printf "%s.provisioner" (include "fairturn.globalName" .) }}
# The only cluster-wide right to write. RBAC cannot narrow it to the NodePools that Fairturn made.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "fairturn.labels" . | nindent 4 }}
rules:
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, list, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fairturn.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
