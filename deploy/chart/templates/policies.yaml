{{- if .Values.controller.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-node}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [UPDATE], resources: [polypods/status]}
  matchConditions:
  - name: node-role
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-node'
  variables:
  - name: old
    expression: dyn(oldObject).?status.orValue({})
  - name: new
    expression: dyn(object).?status.orValue({})
  validations:
  # A Pod's token names its node.
  - expression: "'node' in variables.old && [variables.old.node] == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])"
    message: the node role may write only the status of its own node's PolyPods
    reason: Forbidden
  - expression: >-
      [variables.old, variables.new].all(status, status.all(field,
        field in ['revision', 'cgroup', 'allocated', 'slots', 'versions', 'step', 'strays', 'report'] ||
        field in variables.old && field in variables.new && variables.old[field] == variables.new[field]))
    message: the node role may not write the cluster role's part of the status
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-node-lease}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [leases]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace }}}
  matchConditions:
  - name: node-role
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-node'
  validations:
  - expression: "[request.?name.orValue('')] == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])"
    message: the node role may write only the Lease of its own node
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-controller}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [polypods, polypodsets]}
  matchConditions:
  - name: cluster-role
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-controller'
  - name: no-replica
    expression: "[object, oldObject].exists(o, o != null && !has(dyn(o).spec.replica))"
  variables:
  - name: old
    expression: dyn(oldObject).metadata
  - name: new
    expression: dyn(object).metadata
  - name: annotations
    expression: "[variables.old.?annotations.orValue({}), variables.new.?annotations.orValue({})]"
  validations:
  # The generation rises with any change of the spec.
  - expression: >-
      request.operation == 'UPDATE' &&
      ['generation', 'labels', 'finalizers', 'ownerReferences'].all(field, variables.old[?field] == variables.new[?field]) &&
      variables.annotations.all(annotations, annotations.all(key,
        key == 'polypod.io/checkpoint' || variables.annotations[0][?key] == variables.annotations[1][?key]))
    message: the cluster role may write only the status and the annotation polypod.io/checkpoint, except on the replicas of a set
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-templates}
spec:
  # The controller refuses any change to a template in use. This turns the usual
  # one, a new image, away at once. CEL cannot compare the rest, as it would take
  # a null that a patch has dropped for a change.
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [UPDATE], resources: [polypods]}
  variables:
  - name: used
    expression: dyn(oldObject).?status.?versions.orValue([]).filter(v, v.users > 0).map(v, v.name)
  # A template may go back to the one that runs. It may also change along with
  # "users: 0", as in a revert; that takes effect once the users have left.
  - name: changed
    expression: >-
      dyn(object).spec.versions.filter(v, v.name in variables.used && v.?users.orValue(0) > 0 &&
        !(dyn(oldObject).status.accepted.versions + dyn(oldObject).spec.versions).exists(old, old.name == v.name &&
          old.template.?spec.?containers.orValue([]).map(c, c.?image.orValue('')) == v.template.?spec.?containers.orValue([]).map(c, c.?image.orValue(''))))
  validations:
  - expression: size(variables.changed) == 0
    messageExpression: "'the template of ' + string(variables.changed[0].name) + ' is immutable while it has users; add a new version'"
{{- range list "node" "node-lease" "controller" "templates" "quantities" "authors" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $.Release.Name }}-{{ . }}}
spec:
  policyName: {{ $.Release.Name }}-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
