{{- if .Values.controller.enabled }}
{{- range list "controller" "node" }}
{{- $name := printf "%s-%s" $.Release.Name . }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
{{ include "polypod.binding" (dict "kind" "ClusterRole" "name" $name "namespace" $.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
- {apiGroups: [polypod.io], resources: [polypods], verbs: [get, list, watch]}
- {apiGroups: [polypod.io], resources: [polypods/status], verbs: [get, patch]}
{{- if eq . "controller" }}
# An admission policy holds these to a set's replicas, and otherwise to one annotation.
# Neither role can write a spec that a user wrote.
- {apiGroups: [polypod.io], resources: [polypods], verbs: [create, patch, delete]}
- {apiGroups: [polypod.io], resources: [polypodsets], verbs: [get, list, watch, patch]}
- {apiGroups: [polypod.io], resources: [polypodsets/status], verbs: [patch]}
- {apiGroups: [polypod.io], resources: [polypods/finalizers, polypodsets/finalizers], verbs: [update]}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes, grpcroutes], verbs: [get, list, watch, create, patch, delete]}
# A release waits while one of these covers a Service, and not the one that is to get its requests.
- {apiGroups: [gateway.networking.k8s.io], resources: [backendtlspolicies], verbs: [list, watch]}
- {apiGroups: [networking.gke.io], resources: [gcpbackendpolicies, healthcheckpolicies], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [limitranges, resourcequotas], verbs: [list]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
# A set's anchors get a budget that follows the one of its members.
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
# These keep a set's earlier templates.
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, patch, delete]}
# This Lease shows a namespace's users that the controller runs. Changing an owner takes delete.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [polypod-heartbeat], verbs: [create, patch, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- if include "polypod.holdsEvictions" $ }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
{{- end }}
{{- if include "polypod.hasWebhooks" $ }}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], resourceNames: [{{ $.Release.Name }}-evictions], verbs: [list, watch, patch]}
{{- end }}
{{- else }}
# The node role tells its agent which of the node's Pods are stopping.
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
{{ include "polypod.binding" (dict "kind" "Role" "name" $name "namespace" $.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
rules:
{{- if eq . "controller" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- if include "polypod.hasWebhooks" $ }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $.Release.Name }}-evictions], verbs: [list, watch, patch]}
{{- end }}
{{- else }}
# An admission policy holds this to its own node's. Changing an owner takes delete.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}
{{- end }}
{{- end }}
{{- end }}
