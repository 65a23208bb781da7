{{- if and .Values.controller.enabled (.Values.controller.aggregateRoles | toString | ne "false") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [polypod.io], resources: [polypods, polypodsets, polypods/status, polypodsets/status, polypodsets/scale], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [polypod-heartbeat], verbs: [get, list, watch]}
---
# The role admin has all that edit has, and edit all that view has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- {apiGroups: [polypod.io], resources: [polypods, polypodsets], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [polypod.io], resources: [polypodsets/scale], verbs: [update, patch]}
{{- end }}
