# Leads a Gateway to the Service of deployment.yaml.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: hello}
spec:
  parentRefs: [{name: public, namespace: gateway}]
  hostnames: [hello.example]
  rules:
  - backendRefs: [{name: hello, port: 80}]
