---
apiVersion: v1
kind: Namespace
metadata:
  name: polypod-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
