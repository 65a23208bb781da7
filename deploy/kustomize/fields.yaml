# These are the fields of a PolyPodSet that kustomize changes. Those of a Pod template are listed twice: for a
# measured set, and for a declared one. With [] after it, a part of a path is not created where it is missing.
nameReference:
- kind: ConfigMap
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/containers/envFrom/configMapRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/containers/envFrom/configMapRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/initContainers/envFrom/configMapRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/initContainers/envFrom/configMapRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/volumes/configMap/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/volumes/configMap/name}
  - {kind: PolyPodSet, path: spec/template/spec/volumes/projected/sources/configMap/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/volumes/projected/sources/configMap/name}
- kind: Secret
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/containers/envFrom/secretRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/containers/envFrom/secretRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/initContainers/envFrom/secretRef/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/initContainers/envFrom/secretRef/name}
  - {kind: PolyPodSet, path: spec/template/spec/volumes/secret/secretName}
  - {kind: PolyPodSet, path: spec/versions/template/spec/volumes/secret/secretName}
  - {kind: PolyPodSet, path: spec/template/spec/volumes/projected/sources/secret/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/volumes/projected/sources/secret/name}
  - {kind: PolyPodSet, path: spec/template/spec/imagePullSecrets/name}
  - {kind: PolyPodSet, path: spec/versions/template/spec/imagePullSecrets/name}
- kind: ServiceAccount
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/template/spec/serviceAccountName}
  - {kind: PolyPodSet, path: spec/versions/template/spec/serviceAccountName}
- kind: PersistentVolumeClaim
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - {kind: PolyPodSet, path: spec/versions/template/spec/volumes/persistentVolumeClaim/claimName}
- kind: PriorityClass
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/template/spec/priorityClassName}
  - {kind: PolyPodSet, path: spec/versions/template/spec/priorityClassName}
  - {kind: PolyPodSet, path: spec/anchor/priorityClassName}
- kind: Service
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/handover/services}
- kind: HTTPRoute
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/handover/routeRefs/name}
- kind: GRPCRoute
  fieldSpecs:
  - {kind: PolyPodSet, path: spec/handover/routeRefs/name}
- kind: PolyPodSet
  fieldSpecs:
  - {kind: HorizontalPodAutoscaler, path: spec/scaleTargetRef/name}
commonLabels:
- {kind: PolyPodSet, path: "spec/template[]/metadata/labels", create: true}
- {kind: PolyPodSet, path: "spec/versions[]/template/metadata/labels", create: true}
- {kind: PolyPodSet, path: "spec/selector[]/matchLabels", create: true}
- kind: PolyPodSet
  path: spec/template/spec/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/versions/template/spec/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/template/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/versions/template/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/template/spec/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/versions/template/spec/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels
- kind: PolyPodSet
  path: spec/versions/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels
- {kind: PolyPodSet, path: spec/template/spec/topologySpreadConstraints/labelSelector/matchLabels}
- {kind: PolyPodSet, path: spec/versions/template/spec/topologySpreadConstraints/labelSelector/matchLabels}
templateLabels:
- {kind: PolyPodSet, path: "spec/template[]/metadata/labels", create: true}
- {kind: PolyPodSet, path: "spec/versions[]/template/metadata/labels", create: true}
commonAnnotations:
- {kind: PolyPodSet, path: "spec/template[]/metadata/annotations", create: true}
- {kind: PolyPodSet, path: "spec/versions[]/template/metadata/annotations", create: true}
replicas:
- {kind: PolyPodSet, path: spec/replicas, create: true}
