{{- if include "polypod.hasWebhooks" . }}
{{- $name := printf "%s-evictions" .Release.Name }}
# The controller writes a certificate here, and into the configurations its CA and a secret path.
# The API server sends no credentials, so the path is how the webhook knows it.
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
spec:
  selector:
    {{- include "polypod.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller
  ports:
  - {name: https, port: 443, targetPort: webhook}
{{- if include "polypod.keepsSelectors" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: {{ $name }}}
webhooks:
# This keeps a set's key in the selector of a Service that it steers, whoever writes that.
- name: services.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services]}
  objectSelector:
    matchLabels: {polypod.io/steered: "true"}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
# This has the controller's writes of a user's route leave its managedFields as they were. It sees nobody else's.
- name: routes.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
  rules:
  - {apiGroups: [gateway.networking.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [httproutes, grpcroutes]}
  matchConditions:
  - name: by-controller
    expression: dyn(request).?options.?fieldManager.orValue('') == 'polypod-controller'
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ $name }}}
webhooks:
# This refuses a Utilization target for a set.
- name: autoscalers.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
  rules:
  - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [horizontalpodautoscalers]}
  matchConditions:
  - name: scales-set
    expression: object.spec.scaleTargetRef.kind == 'PolyPodSet'
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
{{- if include "polypod.keepsSelectors" . }}
# This keeps a deleted set's replicas running until its user's Services have their own selectors back. It refuses nothing.
- name: replicas.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
  rules:
  - {apiGroups: [polypod.io], apiVersions: [v1alpha1], operations: [DELETE], resources: [polypods]}
  objectSelector:
    matchExpressions: [{key: polypod.io/set, operator: Exists}]
  matchConditions:
  - name: not-by-controller
    expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-controller'
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 10
{{- end }}
{{- if include "polypod.holdsEvictions" . }}
# An Eviction has none of its Pod's labels, so no selector can narrow this.
- name: evictions.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
{{- end }}
{{- if gt (int .Values.controller.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ .Release.Name }}-controller, namespace: {{ .Release.Namespace }}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "polypod.labels" . | nindent 6 }}
      app.kubernetes.io/component: controller
{{- end }}
{{- end }}
