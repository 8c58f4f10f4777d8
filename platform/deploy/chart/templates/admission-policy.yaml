{{- $policy := .Values.admissionPolicy }}
{{- if $policy.enabled }}
{{- $name := include "fairturn.globalName" . }}
{{- $exempt := concat $policy.exemptUsers (list
  (printf "system:serviceaccount:%s:%s" .Release.Namespace .Release.Name)
  (printf "system:serviceaccount:%s:%s" $policy.operator.namespace $policy.operator.serviceAccount)
) }}
# Keeps people from going round the queue. Deleting is always allowed, and so is removing a finalizer.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "fairturn.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ray.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [rayjobs, rayclusters, rayservices, raycronjobs]
  matchConditions:
    - name: not-exempt
      expression: {{ printf "!(request.userInfo.username in %s)" (toJson $exempt) | quote }}

  variables:
    - {name: creating, expression: "request.operation == 'CREATE'"}
    - {name: isJob, expression: "request.resource.resource == 'rayjobs'"}
    - {name: spec, expression: "object.?spec.orValue({})"}
    - {name: oldSpec, expression: "variables.creating ? {} : oldObject.?spec.orValue({})"}
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "variables.creating ? {} : oldObject.metadata.?labels.orValue({})"}
    - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "variables.creating ? {} : oldObject.metadata.?annotations.orValue({})"}
    - name: changedFields
      expression: >-
        variables.spec.filter(k, !(k in variables.oldSpec) || variables.spec[k] != variables.oldSpec[k])
        + variables.oldSpec.filter(k, !(k in variables.spec))
    - name: jobGroups
      expression: >-
        [variables.spec.?rayClusterSpec.?headGroupSpec.orValue({})]
        + variables.spec.?rayClusterSpec.?workerGroupSpecs.orValue([])
    # From KubeRay 1.5, a group's own `labels` go on its pods too.
    - name: podLabels
      expression: >-
        variables.jobGroups.map(g, g.?template.?metadata.?labels.orValue({}))
        + variables.jobGroups.map(g, g.?labels.orValue({}))
        + [variables.spec.?submitterPodTemplate.?metadata.?labels.orValue({})]
    # The autoscaler runs as the head's account, which KubeRay names after the cluster unless the head names one.
    - name: headAccount
      expression: >-
        variables.oldSpec.?headGroupSpec.?template.?spec.?serviceAccountName.orValue('') == ''
        ? oldObject.metadata.name : variables.oldSpec.headGroupSpec.template.spec.serviceAccountName
    # KubeRay cuts a name to its last 50 characters, and may then replace the first of them.
    - name: isAutoscaler
      expression: >-
        request.resource.resource == 'rayclusters'
        && request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')
        && (request.userInfo.username.endsWith(':' + variables.headAccount)
            || size(variables.headAccount) > 50
               && request.userInfo.username.endsWith(variables.headAccount.substring(size(variables.headAccount) - 49)))
    - {name: workers, expression: "variables.spec.?workerGroupSpecs.orValue([])"}
    - {name: oldWorkers, expression: "variables.oldSpec.?workerGroupSpecs.orValue([])"}
    - name: onlyScales
      expression: >-
        variables.changedFields == ['workerGroupSpecs']
        && variables.workers.map(g, g.groupName) == variables.oldWorkers.map(g, g.groupName)
        && variables.workers.all(g, variables.oldWorkers.all(old, old.groupName != g.groupName
           || g.all(k, k in ['replicas', 'scaleStrategy'] || k in old && g[k] == old[k])
              && old.all(k, k in ['replicas', 'scaleStrategy'] || k in g)))
    - name: onlySetsJobId
      expression: >-
        variables.isJob && variables.changedFields == ['jobId']
        && variables.spec.?submissionMode.orValue('') == 'InteractiveMode'

  validations:
    - expression: "!variables.creating || variables.isJob"
      reason: Forbidden
      message: >-
        Fairturn queues the Ray work in this namespace, and a RayCluster, RayService or RayCronJob would go round it.
        Create a RayJob with spec.suspend: true instead.
    - expression: "!(variables.creating && variables.isJob) || variables.spec.?suspend.orValue(false)"
      reason: Forbidden
      message: >-
        Fairturn queues the RayJobs in this namespace. Set spec.suspend: true, and it starts the job in its turn.
    - expression: "!(variables.creating && variables.isJob) || variables.spec.?shutdownAfterJobFinishes.orValue(false)"
      reason: Forbidden
      message: >-
        Set spec.shutdownAfterJobFinishes: true. KubeRay cannot suspend a RayJob without it.
    - expression: "!variables.creating || size(variables.spec.?clusterSelector.orValue({})) == 0"
      reason: Forbidden
      message: >-
        KubeRay cannot suspend a RayJob that has spec.clusterSelector. Send it with `fairturn submit FILE` instead.
    - expression: >-
        !variables.creating || !('fairturn.io/owner' in variables.annotations)
        || variables.annotations['fairturn.io/owner'] == request.userInfo.username
      reason: Forbidden
      messageExpression: >-
        'The annotation fairturn.io/owner must be your own user name. Set it to ' + request.userInfo.username + '.'
    {{- if $policy.requireOwner }}
    - expression: >-
        !variables.creating || 'fairturn.io/owner' in variables.annotations
        || request.userInfo.username.startsWith('system:serviceaccount:')
      reason: Forbidden
      messageExpression: "'Add the annotation fairturn.io/owner: ' + request.userInfo.username + '.'"
    {{- end }}
    - expression: >-
        !variables.creating || variables.podLabels.all(labels, labels.all(k, !k.startsWith('fairturn.io/')))
      reason: Forbidden
      message: >-
        Labels that start with fairturn.io/ are Fairturn's own. Take them off the pod templates and groups.
    # The older version lacks fields, and the API server drops them from both objects before they are compared here.
    - expression: "variables.creating || request.requestResource.version != 'v1alpha1'"
      reason: Forbidden
      message: >-
        An update through ray.io/v1alpha1 would drop fields from the spec. Use apiVersion ray.io/v1 instead.
    - expression: >-
        variables.creating || size(variables.changedFields) == 0
        || variables.onlySetsJobId || variables.isAutoscaler && variables.onlyScales
      reason: Forbidden
      message: >-
        The spec cannot be changed once it is created, because Fairturn charges quota by it.
        Delete this, and create a RayJob with the new spec instead.
    - expression: >-
        variables.labels.all(k, !k.startsWith('fairturn.io/')
                                || k in variables.oldLabels && variables.labels[k] == variables.oldLabels[k])
        && variables.oldLabels.all(k, !k.startsWith('fairturn.io/') || k in variables.labels)
      reason: Forbidden
      message: >-
        Labels that start with fairturn.io/ are Fairturn's own. Leave them out of a new object, and as they are on an
        existing one.
    - expression: >-
        variables.creating || ['owner', 'priority', 'preemptible', 'spot', 'gang', 'after'].all(name,
          variables.annotations[?('fairturn.io/' + name)] == variables.oldAnnotations[?('fairturn.io/' + name)])
      reason: Forbidden
      message: >-
        The annotations fairturn.io/owner, priority, preemptible, spot, gang and after are read once, at creation.
        Use `fairturn priority`, or delete the RayJob and create it again.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fairturn.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ toJson $policy.actions }}
  matchResources:
    namespaceSelector:
      matchLabels:
        fairturn.io/managed: {{ quote $policy.namespaceLabelValue }}
{{- end }}
