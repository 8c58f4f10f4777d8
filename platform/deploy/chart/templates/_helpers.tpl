{{/* For objects outside the release's namespace, where two releases of one name would collide. */}}
{{- define "fairturn.globalName" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}
{{- end }}

{{- define "fairturn.selector" -}}
app.kubernetes.io/name: fairturn
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fairturn.labels" -}}
{{ include "fairturn.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "fairturn.secretRef" -}}
name: {{ .secret | quote }}, key: {{ .key | quote }}
{{- end }}

{{- define "fairturn.env" -}}
{{- $hosts := .Values.allowedHosts }}
{{- $publicUrl := .Values.publicUrl }}
{{- if .Values.ingress.enabled }}
{{- $publicUrl = $publicUrl | default (printf "%s://%s" (ternary "http" "https" .Values.allowHttp) .Values.ingress.host) }}
{{- $hosts = append $hosts .Values.ingress.host }}
{{- end -}}
- {name: FAIRTURN_BACKEND, value: kubernetes}
- name: FAIRTURN_SECRET_KEY
  valueFrom: {secretKeyRef: { {{- include "fairturn.secretRef" .Values.secretKey -}} }}
- name: FAIRTURN_DATABASE_URL
  valueFrom: {secretKeyRef: { {{- include "fairturn.secretRef" .Values.databaseUrl -}} }}
- name: FAIRTURN_REDIS_URL
  valueFrom: {secretKeyRef: { {{- include "fairturn.secretRef" .Values.redisUrl -}} }}
- name: FAIRTURN_INTERNAL_URL
  value: {{ .Values.internalUrl | default (printf "http://%s-web.%s.svc" .Release.Name .Release.Namespace) | quote }}
- name: FAIRTURN_ALLOWED_HOSTS
  value: {{ join "," $hosts | quote }}
- name: FAIRTURN_ALLOW_HTTP
  value: {{ .Values.allowHttp | quote }}
- name: FAIRTURN_OWNER_PREFIX
  value: {{ .Values.ownerPrefix | quote }}
{{- with $publicUrl }}
- name: FAIRTURN_PUBLIC_URL
  value: {{ quote . }}
{{- end }}
{{- with .Values.prometheusUrl }}
- name: FAIRTURN_PROMETHEUS_URL
  value: {{ quote . }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.allowHttp) }}
- name: FAIRTURN_CSRF_TRUSTED_ORIGINS
  value: https://{{ .Values.ingress.host }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/*
A pod template. It takes (list $ part), where a part has `name` and `args`, `usesCluster` if it needs the API server,
and `port` if it has probes.
*/}}
{{- define "fairturn.pod" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $part := last . -}}
metadata:
  labels:
    {{- include "fairturn.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ $part.name }}
  annotations: {{ toJson $values.podAnnotations }}
spec:
  restartPolicy: {{ eq $part.name "migrate" | ternary "Never" "Always" }}
  {{- if $part.usesCluster }}
  serviceAccountName: {{ $root.Release.Name }}
  {{- end }}
  automountServiceAccountToken: {{ $part.usesCluster | default false }}
  enableServiceLinks: false # they would add FAIRTURN_* variables
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  containers:
    - name: {{ $part.name }}
      {{- $repository := required "image.repository must name the image that you built" $values.image.repository }}
      image: {{ printf "%s:%s" $repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{ toJson $part.args }}
      env:
        {{- include "fairturn.env" $root | nindent 8 }}
        {{- if and $values.email.from (has $part.name (list "web" "beat")) }}
        - name: FAIRTURN_EMAIL_FROM
          value: {{ quote $values.email.from }}
        - name: FAIRTURN_EMAIL_URL
          valueFrom: {secretKeyRef: { {{- include "fairturn.secretRef" $values.email.url -}} }}
        {{- end }}
        {{- if eq $part.name "migrate" }}
        - name: FAIRTURN_ADMIN_PASSWORD
          valueFrom: {secretKeyRef: { {{- include "fairturn.secretRef" $values.adminPassword }}, optional: true}}
        {{- end }}
      resources: {{ toJson (get $values $part.name).resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- if $part.port }}
      ports:
        - {name: http, containerPort: {{ $part.port }}}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 5
      {{- end }}
      {{- if eq $part.name "web" }}
      lifecycle:
        preStop: {sleep: {seconds: 5}} # until the Service has stopped sending it requests
      {{- end }}
{{- end }}
