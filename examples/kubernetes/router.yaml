# The shop's router, which is not part of the PolyPod. It sends each tenant's
# requests to its version, and moves tenants when it is handed a step.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-router}
spec:
  selector:
    matchLabels: {app: shop-router}
  template:
    metadata:
      labels: {app: shop-router}
    spec:
      containers:
      - name: router
        image: localhost/polypod-shop:0.2.0
        args: [route, --backend, "*=http://shop-%s:8080", --tenants, blue=18]
        readinessProbe:
          httpGet: {path: /healthz, port: 8080}
          periodSeconds: 2
        resources:
          requests: {cpu: 10m, memory: 16Mi}
---
apiVersion: v1
kind: Service
metadata: {name: shop-router}
spec:
  selector: {app: shop-router}
  ports: [{port: 8080}]
