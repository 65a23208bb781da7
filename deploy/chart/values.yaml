image:
  # Where you pushed the image that "make image" builds.
  repository: localhost/polypod
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Anchors use the image too, so these must also be in each PolyPod's namespace.
  pullSecrets: []

# debug, info, warn or error; text or json.
logLevel: info
logFormat: text

agent:
  # The node's paths of the runtime's sockets. Those of containerd, k3s, RKE2
  # and MicroK8s are found without them.
  runtimeSocket: ""
  nriSocket: ""
  # The node's directories for the state file and for the API's socket.
  stateDir: /var/lib/polypod
  socketDir: /run/polypod
  metricsPort: 9470
  extraArgs: []
  # Such as [{name: GOMAXPROCS, value: "2"}].
  extraEnv: []
  # There is no CPU limit: the runtime waits for the agent's hooks under a
  # node-wide lock, and drops a plugin that is throttled for two seconds.
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 256Mi}
  priorityClassName: system-node-critical
  # The controller keeps anchors to these nodes too.
  nodeSelector:
    kubernetes.io/os: linux
  # Members cannot start on a node that has no agent.
  tolerations:
  - operator: Exists
  podAnnotations: {}

# Runs releases from PolyPod resources. Without it, drive the agents yourself.
controller:
  enabled: true
  # The cluster role. One replica leads, and all of them serve the webhooks. Give 1 only on a cluster of one node.
  replicas: 2
  # The admission webhook that holds a drain until a set has moved its replica.
  # The API server must be able to reach these Pods on port 9443.
  holdEvictions: true
  # The admission webhooks that keep a set's key in a Service's selector when someone applies that
  # Service, and a deleted set's replicas running until the key is gone. They have the same need.
  keepSelectors: true
  # Lets those who have the role admin or edit in a namespace write its sets and
  # PolyPods, and those who have view read them.
  aggregateRoles: true
  # On a busy node a Pod is sure of only the CPU that it requests. With much less than this, or with a low CPU
  # limit, the webhooks can answer too late, and the API server then lets an eviction or an edit through unchecked.
  resources:
    requests: {cpu: 100m, memory: 32Mi}
    limits: {memory: 512Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  # The node role, which runs in each agent's Pod.
  node:
    healthPort: 9471
    resources:
      requests: {cpu: 5m, memory: 24Mi}
      limits: {memory: 256Mi}

# The Prometheus that answers the queries in a PolyPodSet's spec.checks.metrics.
prometheus:
  # Such as http://prometheus-operated.monitoring:9090
  url: ""
  # The CA of its certificate, which https needs, and a bearer token. Each is a
  # key of a Secret in the release's namespace.
  ca: {secretName: "", key: ca.crt}
  token: {secretName: "", key: token}
  # A set reads only the series in which this label is its own namespace.
  namespaceLabel: namespace
  # Selectors of further series that any set may read, such as a gateway's. Each
  # names its metrics, and may use $namespace:
  # - '{__name__=~"istio_.+", destination_service_namespace="$namespace"}'
  sharedSeries: []

# The first two need the Prometheus Operator's resources.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  # Where your copy of docs/runbooks.md can be read. Each alert links to its section.
  runbookURL: ""
# A ConfigMap of two dashboards, for Grafana's sidecar to load.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
