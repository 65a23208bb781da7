---
# Two versions of the shop in one budget. To release green, swap the users.
apiVersion: polypod.io/v1alpha1
kind: PolyPod
metadata: {name: shop}
spec:
  budget: {cpu: 1750m, memory: 1Gi}
  sharedMemory: 64Mi
  resize: InPlace
  handover:
    webhook: {service: shop-router, path: /handover}
  anchor:
    # Keep the PolyPods of this application on different nodes, where possible.
    # The label is the anchors' alone, so that no Service selects them.
    labels: {anchor-of: shop}
    topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {anchor-of: shop}
  versions:
  - name: blue
    base: {cpu: 10m, memory: 16Mi}
    perUser: {cpu: 90m, memory: 24Mi}
    users: 18
    template:
      spec:
        containers:
        - name: shop
          image: localhost/polypod-shop:0.2.0
          args: [serve]
          env: [{name: SHOP_VERSION, value: blue}]
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 10
  - name: green
    base: {cpu: 10m, memory: 16Mi}
    perUser: {cpu: 90m, memory: 24Mi}
    users: 0
    template:
      spec:
        containers:
        - name: shop
          image: localhost/polypod-shop:0.2.0
          args: [serve]
          env: [{name: SHOP_VERSION, value: green}]
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 10
