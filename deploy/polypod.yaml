# Made from the chart by "make generate". Do not edit.
---
apiVersion: v1
kind: Namespace
metadata:
  name: polypod-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: polypod/templates/platforms.yaml
# GKE admits a Pod of these classes only in a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata: {name: polypod-critical-pods, namespace: polypod-system}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: ["system-node-critical","system-cluster-critical"]}

---
# Source: polypod/templates/webhooks.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: polypod-controller, namespace: polypod-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: polypod
      app.kubernetes.io/instance: polypod
      app.kubernetes.io/component: controller

---
# Source: polypod/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: polypod-controller, namespace: polypod-system}
---
# Source: polypod/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: polypod-node, namespace: polypod-system}
---
# Source: polypod/templates/webhooks.yaml
# The controller writes a certificate here, and into the configurations its CA and a secret path.
# The API server sends no credentials, so the path is how the webhook knows it.
apiVersion: v1
kind: Secret
metadata: {name: polypod-evictions, namespace: polypod-system}
---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: polypod-controller}
rules:
- {apiGroups: [polypod.io], resources: [polypods], verbs: [get, list, watch]}
- {apiGroups: [polypod.io], resources: [polypods/status], verbs: [get, patch]}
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
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], resourceNames: [polypod-evictions], verbs: [list, watch, patch]}
---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: polypod-node}
rules:
- {apiGroups: [polypod.io], resources: [polypods], verbs: [get, list, watch]}
- {apiGroups: [polypod.io], resources: [polypods/status], verbs: [get, patch]}
# The node role tells its agent which of the node's Pods are stopping.
- {apiGroups: [""], resources: [pods], verbs: [list]}
---
# Source: polypod/templates/users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: polypod-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [polypod.io], resources: [polypods, polypodsets, polypods/status, polypodsets/status, polypodsets/scale], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [polypod-heartbeat], verbs: [get, list, watch]}
---
# Source: polypod/templates/users.yaml
# The role admin has all that edit has, and edit all that view has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: polypod-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- {apiGroups: [polypod.io], resources: [polypods, polypodsets], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [polypod.io], resources: [polypodsets/scale], verbs: [update, patch]}

---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: polypod-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: polypod-controller}
subjects:
- {kind: ServiceAccount, namespace: polypod-system, name: polypod-controller}
---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: polypod-node}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: polypod-node}
subjects:
- {kind: ServiceAccount, namespace: polypod-system, name: polypod-node}
---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: polypod-controller, namespace: polypod-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [polypod-evictions], verbs: [list, watch, patch]}
---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: polypod-node, namespace: polypod-system}
rules:
# An admission policy holds this to its own node's. Changing an owner takes delete.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}

---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: polypod-controller, namespace: polypod-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polypod-controller}
subjects:
- {kind: ServiceAccount, namespace: polypod-system, name: polypod-controller}
---
# Source: polypod/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: polypod-node, namespace: polypod-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polypod-node}
subjects:
- {kind: ServiceAccount, namespace: polypod-system, name: polypod-node}
---
# Source: polypod/templates/webhooks.yaml
apiVersion: v1
kind: Service
metadata: {name: polypod-evictions, namespace: polypod-system}
spec:
  selector:
    app.kubernetes.io/name: polypod
    app.kubernetes.io/instance: polypod
    app.kubernetes.io/component: controller
  ports:
  - {name: https, port: 443, targetPort: webhook}
---
# Source: polypod/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: polypod
  namespace: polypod-system
  labels:
    app.kubernetes.io/name: polypod
    app.kubernetes.io/instance: polypod
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: polypod
      app.kubernetes.io/instance: polypod
      app.kubernetes.io/component: agent
  # Two agents cannot share a state file, so the old one must end first.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: polypod
        app.kubernetes.io/instance: polypod
        app.kubernetes.io/component: agent
      annotations:
        kubectl.kubernetes.io/default-container: agent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      serviceAccountName: polypod-node
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
      - name: agent
        image: "localhost/polypod:0.2.0"
        imagePullPolicy: IfNotPresent
        terminationMessagePolicy: FallbackToLogsOnError
        command: [polypod-agent]
        args:
        - --host-root=/host
        - --http-address=:9470
        - --log-level=info
        - --log-format=text
        - --stop-wait=5m
        # For "polypod doctor", run in this container.
        env:
        - {name: POLYPOD_HOST_ROOT, value: /host}
        ports:
        - {name: metrics, containerPort: 9470}
        startupProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 1
          failureThreshold: 300
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 48Mi
        securityContext:
          privileged: true
          readOnlyRootFilesystem: true
          runAsUser: 0
        volumeMounts:
        # Directories, not sockets: a runtime that restarts makes new ones.
        - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
        - {name: dbus, mountPath: /run/dbus, readOnly: true}
        - {name: systemd, mountPath: /run/systemd, readOnly: true}
        - {name: cgroup, mountPath: /sys/fs/cgroup}
        - {name: state, mountPath: /var/lib/polypod}
        - {name: socket, mountPath: /run/polypod}
      - name: controller
        image: "localhost/polypod:0.2.0"
        imagePullPolicy: IfNotPresent
        terminationMessagePolicy: FallbackToLogsOnError
        command: [polypod-controller, node]
        args:
        - --node=$(NODE)
        - --lease-namespace=polypod-system
        - --pod-name=$(POD_NAME)
        - --pod-uid=$(POD_UID)
        - --health-address=:9471
        - --log-level=info
        - --log-format=text
        env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
        livenessProbe:
          httpGet: {path: /healthz, port: 9471}
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 5m
            memory: 24Mi
        # Root, with no capability, is what the agent's socket takes.
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          runAsUser: 0
        volumeMounts:
        - {name: socket, mountPath: /run/polypod, readOnly: true}
        - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
      - name: token
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt}
      - name: host
        hostPath: {path: /}
      - name: dbus
        hostPath: {path: /run/dbus, type: DirectoryOrCreate}
      # For a node whose systemd has no D-Bus daemon, as kind's.
      - name: systemd
        hostPath: {path: /run/systemd, type: DirectoryOrCreate}
      - name: cgroup
        hostPath: {path: /sys/fs/cgroup, type: Directory}
      - name: state
        hostPath: {path: "/var/lib/polypod", type: DirectoryOrCreate}
      - name: socket
        hostPath: {path: "/run/polypod", type: DirectoryOrCreate}

---
# Source: polypod/templates/controller.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: polypod-controller
  namespace: polypod-system
  labels:
    app.kubernetes.io/name: polypod
    app.kubernetes.io/instance: polypod
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: polypod
      app.kubernetes.io/instance: polypod
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: polypod
        app.kubernetes.io/instance: polypod
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: polypod-controller
      priorityClassName: "system-cluster-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: polypod
                  app.kubernetes.io/instance: polypod
                  app.kubernetes.io/component: controller
      containers:
      - name: controller
        image: "localhost/polypod:0.2.0"
        imagePullPolicy: IfNotPresent
        terminationMessagePolicy: FallbackToLogsOnError
        command: [polypod-controller, cluster]
        args:
        - --anchor-image=localhost/polypod:0.2.0
        - --anchor-pull-policy=IfNotPresent
        - --anchor-node-selector=kubernetes.io/os=linux
        - "--prometheus-namespace-label=namespace"
        - --webhook-port=9443
        - --webhook-name=polypod-evictions
        - --health-address=:9471
        - --metrics-address=:9472
        - --log-level=info
        - --log-format=text
        env:
        - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
        ports:
        - {name: metrics, containerPort: 9472}
        - {name: webhook, containerPort: 9443}
        readinessProbe:
          httpGet: {path: /readyz, port: 9471}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 5
        # The drain that evicts this Pod may be asking it about others.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        livenessProbe:
          httpGet: {path: /healthz, port: 9471}
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          runAsNonRoot: true
          runAsUser: 65534

---
# Source: polypod/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: polypod-evictions}
webhooks:
# This keeps a set's key in the selector of a Service that it steers, whoever writes that.
- name: services.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: polypod-evictions, namespace: polypod-system}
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
    service: {name: polypod-evictions, namespace: polypod-system}
  rules:
  - {apiGroups: [gateway.networking.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [httproutes, grpcroutes]}
  matchConditions:
  - name: by-controller
    expression: dyn(request).?options.?fieldManager.orValue('') == 'polypod-controller'
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
---
# Source: polypod/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: polypod-evictions}
webhooks:
# This refuses a Utilization target for a set.
- name: autoscalers.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: polypod-evictions, namespace: polypod-system}
  rules:
  - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [horizontalpodautoscalers]}
  matchConditions:
  - name: scales-set
    expression: object.spec.scaleTargetRef.kind == 'PolyPodSet'
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
# This keeps a deleted set's replicas running until its user's Services have their own selectors back. It refuses nothing.
- name: replicas.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: polypod-evictions, namespace: polypod-system}
  rules:
  - {apiGroups: [polypod.io], apiVersions: [v1alpha1], operations: [DELETE], resources: [polypods]}
  objectSelector:
    matchExpressions: [{key: polypod.io/set, operator: Exists}]
  matchConditions:
  - name: not-by-controller
    expression: request.userInfo.username != 'system:serviceaccount:polypod-system:polypod-controller'
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 10
# An Eviction has none of its Pod's labels, so no selector can narrow this.
- name: evictions.polypod.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: polypod-evictions, namespace: polypod-system}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
---
# Source: polypod/templates/authors.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: polypod-authors}
spec:
  # The controller writes routes and steers Services with its own rights, so whoever asks for that
  # must have the same. An edit that leaves them as they were needs none.
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [polypodsets]}
  variables:
  - name: spec
    expression: dyn(object).spec
  - name: oldSpec
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).spec"
  - name: resource
    expression: "variables.spec.?handover.?route.?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes'"
  - name: routes
    expression: authorizer.group('gateway.networking.k8s.io').resource(variables.resource).namespace(request.namespace)
  # A measured set has users with no name unless it has tenants.
  - name: hasUnnamed
    expression: >-
      [variables.oldSpec, variables.spec].map(s, has(s.template) ? size(s.?tenants.orValue([])) == 0 :
        s.?versions.orValue([]).exists(v, v.?users.orValue(0) > 0))
  # The routes have each tenant's name and host names, and a rule for the users who have no name.
  - name: keepsRoutes
    expression: >-
      variables.spec.?handover.?route == variables.oldSpec.?handover.?route &&
      (variables.hasUnnamed[0] || !variables.hasUnnamed[1]) &&
      variables.spec.?tenants.orValue([]).map(t, [dyn(t.name), dyn(t.?hostnames.orValue([]))]) ==
      variables.oldSpec.?tenants.orValue([]).map(t, [dyn(t.name), dyn(t.?hostnames.orValue([]))])
  - name: newServices
    expression: variables.spec.?handover.?services.orValue([]).filter(name, !(name in variables.oldSpec.?handover.?services.orValue([])))
  # The set changes its user's routes for each tenant too.
  - name: keepsTenants
    expression: >-
      variables.spec.?handover.?tenantHeader == variables.oldSpec.?handover.?tenantHeader &&
      variables.spec.?tenants.orValue([]).map(t, t.name) == variables.oldSpec.?tenants.orValue([]).map(t, t.name)
  - name: newRefs
    expression: >-
      variables.spec.?handover.?routeRefs.orValue([]).filter(ref,
        !variables.keepsTenants || !(ref in variables.oldSpec.?handover.?routeRefs.orValue([])))
  validations:
  - expression: >-
      size(variables.newRefs) <= 0 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[0].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[0].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[0].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 1 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[1].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[1].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[1].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 2 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[2].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[2].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[2].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 3 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[3].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[3].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[3].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 4 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[4].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[4].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[4].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 5 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[5].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[5].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[5].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 6 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[6].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[6].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[6].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      size(variables.newRefs) <= 7 || authorizer.group('gateway.networking.k8s.io').
        resource(variables.newRefs[7].?kind.orValue('') == 'GRPCRoute' ? 'grpcroutes' : 'httproutes').
        namespace(request.namespace).name(variables.newRefs[7].name).check('patch').allowed()
    messageExpression: >-
      'spec.handover.routeRefs has the set change the route ' + string(variables.newRefs[7].name) +
      ', which you may not patch; ask for that right. A new reference and a change of the tenants both need it'
    reason: Forbidden
  - expression: >-
      !variables.spec.?handover.?route.hasValue() || variables.keepsRoutes ||
      variables.routes.check('create').allowed() && variables.routes.check('patch').allowed()
    messageExpression: >-
      'with spec.handover.route, this has the set write ' + variables.resource + ', which you may not create and patch in the namespace ' +
      request.namespace + '; ask for that right. A new route, a change of it or of the tenants, and the first users who are no tenants all need it'
    reason: Forbidden
  - expression: >-
      size(variables.newServices) == 0 || authorizer.group('').resource('services').namespace(request.namespace).check('patch').allowed()
    messageExpression: >-
      'spec.handover.services has the set change the Service ' + string(variables.newServices[0]) +
      ', and you may not patch services in the namespace ' + request.namespace + '; ask for that right'
    reason: Forbidden

---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: polypod-node}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [UPDATE], resources: [polypods/status]}
  matchConditions:
  - name: node-role
    expression: request.userInfo.username == 'system:serviceaccount:polypod-system:polypod-node'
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
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: polypod-node-lease}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [leases]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: polypod-system}
  matchConditions:
  - name: node-role
    expression: request.userInfo.username == 'system:serviceaccount:polypod-system:polypod-node'
  validations:
  - expression: "[request.?name.orValue('')] == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])"
    message: the node role may write only the Lease of its own node
    reason: Forbidden
---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: polypod-controller}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [polypods, polypodsets]}
  matchConditions:
  - name: cluster-role
    expression: request.userInfo.username == 'system:serviceaccount:polypod-system:polypod-controller'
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
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: polypod-templates}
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
---
# Source: polypod/templates/quantities.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: polypod-quantities}
spec:
  # The rules of the CRDs cannot read an amount of CPU, which may be a number or a
  # string, and can answer a wrong unit only with a regular expression.
  matchConstraints:
    resourceRules:
    - {apiGroups: [polypod.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [polypods, polypodsets]}
  variables:
  - name: spec
    expression: dyn(object).spec
  - name: oldSpec
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).spec"
  - name: all
    expression: >-
      has(variables.spec.template) || has(variables.spec.measured) ? [] :
      [{'version': '', 'field': 'budget.cpu', 'text': string(variables.spec.?budget.?cpu.orValue(''))},
       {'version': '', 'field': 'budget.memory', 'text': string(variables.spec.?budget.?memory.orValue('0'))},
       {'version': '', 'field': 'sharedMemory', 'text': string(variables.spec.?sharedMemory.orValue('0'))}] +
      variables.spec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'base.cpu', 'text': string(v.?base.?cpu.orValue(''))}) +
      variables.spec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'base.memory', 'text': string(v.?base.?memory.orValue('0'))}) +
      variables.spec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'perUser.cpu', 'text': string(v.?perUser.?cpu.orValue('0'))}) +
      variables.spec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'perUser.memory', 'text': string(v.?perUser.?memory.orValue('0'))})
  - name: old
    expression: >-
      has(variables.oldSpec.template) || has(variables.oldSpec.measured) ? [] :
      [{'version': '', 'field': 'budget.cpu', 'text': string(variables.oldSpec.?budget.?cpu.orValue(''))},
       {'version': '', 'field': 'budget.memory', 'text': string(variables.oldSpec.?budget.?memory.orValue('0'))},
       {'version': '', 'field': 'sharedMemory', 'text': string(variables.oldSpec.?sharedMemory.orValue('0'))}] +
      variables.oldSpec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'base.cpu', 'text': string(v.?base.?cpu.orValue(''))}) +
      variables.oldSpec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'base.memory', 'text': string(v.?base.?memory.orValue('0'))}) +
      variables.oldSpec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'perUser.cpu', 'text': string(v.?perUser.?cpu.orValue('0'))}) +
      variables.oldSpec.?versions.orValue([]).map(v, {'version': string(v.name), 'field': 'perUser.memory', 'text': string(v.?perUser.?memory.orValue('0'))})
  - name: names
    expression: variables.spec.?versions.orValue([]).map(v, string(v.name))
  # A value that has not changed passes, so that what was stored without a rule can still be edited.
  - name: faults
    expression: >-
      variables.all.filter(q, oldObject == null || !(q in variables.old)).map(q,
        (q.version == '' ? 'spec.' : 'spec.versions[' + string(variables.names.indexOf(q.version)) + '].') + q.field + ': ' + (
        q.text == '' ? 'is missing; give both cpu and memory' :
        q.field.endsWith('cpu') ? (
          !isQuantity(q.text) || q.text.endsWith('i') ? q.text + ' is not an amount of CPU; write millicores as 500m, or cores as 0.5' :
          q.field == 'base.cpu' && !quantity(q.text).isGreaterThan(quantity('9m')) ? 'must be 10m or more; give what the version needs to start and idle' :
          q.field == 'budget.cpu' && (!quantity(q.text).isGreaterThan(quantity('0')) || quantity(q.text).isGreaterThan(quantity('100k'))) ?
            'must be more than 0, and 100000 cores at most; for millicores, add the suffix m' :
          quantity(q.text).isLessThan(quantity('0')) ? 'must be 0 or more' : '') :
        !isQuantity(q.text) ? q.text + ' has no Kubernetes unit; write ' + (q.text.matches('^[0-9]+([.][0-9]+)? ?[KMGTPmgtp]') ?
          q.text.find('[0-9.]+') + q.text.find('[KMGTPmgtp]').upperAscii() + 'i' : 'it like 64Mi, or as a number of bytes') :
        q.text.matches('^[1-9][0-9]{0,5}m$') ? q.text + ' counts thousandths of a byte; did you mean ' + q.text.find('[0-9]+') + 'Mi?' : '')
      ).filter(fault, !fault.endsWith(': '))
  validations:
  - expression: size(variables.faults) == 0
    messageExpression: variables.faults[0]
  - expression: >-
      request.kind.kind != 'PolyPod' || oldObject == null || has(variables.spec.replica) && has(variables.oldSpec.replica) ||
      size(variables.faults) > 0 || size(variables.old) == 0 || size(variables.all) == 0 || !isQuantity(variables.old[0].text) ||
      quantity(variables.all[0].text).compareTo(quantity(variables.old[0].text)) == 0
    message: "spec.budget.cpu: the budget is immutable; for another, create a new PolyPod"

---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: polypod-node}
spec:
  policyName: polypod-node
  validationActions: [Deny]
---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: polypod-node-lease}
spec:
  policyName: polypod-node-lease
  validationActions: [Deny]
---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: polypod-controller}
spec:
  policyName: polypod-controller
  validationActions: [Deny]
---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: polypod-templates}
spec:
  policyName: polypod-templates
  validationActions: [Deny]
---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: polypod-quantities}
spec:
  policyName: polypod-quantities
  validationActions: [Deny]
---
# Source: polypod/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: polypod-authors}
spec:
  policyName: polypod-authors
  validationActions: [Deny]
