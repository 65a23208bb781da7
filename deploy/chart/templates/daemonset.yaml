apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "polypod.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "polypod.labels" . | nindent 6 }}
      app.kubernetes.io/component: agent
  # Two agents cannot share a state file, so the old one must end first.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        {{- include "polypod.labels" . | nindent 8 }}
        app.kubernetes.io/component: agent
      annotations:
        kubectl.kubernetes.io/default-container: agent
        {{- with .Values.agent.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      {{- if or .Values.controller.enabled (include "polypod.onOpenShift" .) }}
      serviceAccountName: {{ .Release.Name }}-node
      {{- end }}
      priorityClassName: {{ .Values.agent.priorityClassName | quote }}
      nodeSelector: {{- toYaml .Values.agent.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.agent.tolerations | nindent 6 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: agent
        {{- include "polypod.container" . | nindent 8 }}
        command: [polypod-agent]
        args:
        - --host-root=/host
        - --http-address=:{{ .Values.agent.metricsPort }}
        {{- include "polypod.logFlags" . | nindent 8 }}
        {{- if .Values.controller.enabled }}
        - --stop-wait=5m
        {{- end }}
        {{- with .Values.agent.runtimeSocket }}
        - --runtime-socket=/host{{ . }}
        {{- end }}
        {{- with .Values.agent.nriSocket }}
        - --nri-socket=/host{{ . }}
        {{- end }}
        {{- range .Values.agent.extraArgs }}
        - {{ quote . }}
        {{- end }}
        # For "polypod doctor", run in this container.
        env:
        - {name: POLYPOD_HOST_ROOT, value: /host}
        {{- with .Values.agent.runtimeSocket }}
        - {name: POLYPOD_RUNTIME_SOCKET, value: /host{{ . }}}
        {{- end }}
        {{- with .Values.agent.nriSocket }}
        - {name: POLYPOD_NRI_SOCKET, value: /host{{ . }}}
        {{- end }}
        {{- with .Values.agent.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: {{ .Values.agent.metricsPort }}}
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
        resources: {{- toYaml .Values.agent.resources | nindent 10 }}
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
      {{- if .Values.controller.enabled }}
      - name: controller
        {{- include "polypod.container" . | nindent 8 }}
        command: [polypod-controller, node]
        args:
        - --node=$(NODE)
        - --lease-namespace={{ .Release.Namespace }}
        - --pod-name=$(POD_NAME)
        - --pod-uid=$(POD_UID)
        - --health-address=:{{ .Values.controller.node.healthPort }}
        {{- include "polypod.logFlags" . | nindent 8 }}
        env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
        livenessProbe:
          httpGet: {path: /healthz, port: {{ .Values.controller.node.healthPort }}}
          timeoutSeconds: 5
          failureThreshold: 6
        resources: {{- toYaml .Values.controller.node.resources | nindent 10 }}
        # Root, with no capability, is what the agent's socket takes.
        securityContext:
          {{- include "polypod.confined" . | nindent 10 }}
          runAsUser: 0
        volumeMounts:
        - {name: socket, mountPath: /run/polypod, readOnly: true}
        - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      {{- end }}
      volumes:
      {{- if .Values.controller.enabled }}
      - name: token
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt}
      {{- end }}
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
        hostPath: {path: {{ quote .Values.agent.stateDir }}, type: DirectoryOrCreate}
      - name: socket
        hostPath: {path: {{ quote .Values.agent.socketDir }}, type: DirectoryOrCreate}
