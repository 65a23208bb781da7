# Made from the chart by "make generate". Do not edit.
---
apiVersion: v1
kind: Namespace
metadata:
  name: polypod-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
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
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
      - name: agent
        image: "localhost/polypod:0.1.0"
        imagePullPolicy: IfNotPresent
        terminationMessagePolicy: FallbackToLogsOnError
        command: [polypod-agent]
        args:
        - --host-root=/host
        - --http-address=:9470
        - --log-level=info
        - --log-format=text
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
        - {name: cgroup, mountPath: /sys/fs/cgroup}
        - {name: state, mountPath: /var/lib/polypod}
        - {name: socket, mountPath: /run/polypod}
      volumes:
      - name: host
        hostPath: {path: /}
      - name: dbus
        hostPath: {path: /run/dbus, type: DirectoryOrCreate}
      - name: cgroup
        hostPath: {path: /sys/fs/cgroup, type: Directory}
      - name: state
        hostPath: {path: "/var/lib/polypod", type: DirectoryOrCreate}
      - name: socket
        hostPath: {path: "/run/polypod", type: DirectoryOrCreate}
