# Two versions of server.js, behind the router of ../kubernetes/router.yaml.
# The image is Node.js 20 with this directory at /app. The sizes are generous,
# to measure in: "polypod recommend" then gives tighter ones.
apiVersion: polypod.io/v1alpha1
kind: PolyPod
metadata: {name: shop}
spec:
  budget: {cpu: 500m, memory: 640Mi}
  sharedMemory: 128Mi
  cpuLending: Idle
  handover:
    webhook: {service: shop-router, path: /handover}
  versions:
  - name: blue
    base: {cpu: 50m, memory: 64Mi}
    perUser: {cpu: 10m, memory: 10Mi}
    users: 18
    template:
      spec:
        containers:
        - name: shop
          image: localhost/shop-node:1
          command: [node, /app/server.js]
          env:
          - {name: SHOP_VERSION, value: blue}
          - {name: MALLOC_ARENA_MAX, value: "1"}
          - {name: MALLOC_TRIM_THRESHOLD_, value: "131072"}
          - name: NODE_OPTIONS
            value: >-
              --max-old-space-size=$(POLYPOD_MAX_MEMORY_MIB) --max-semi-space-size=1
              --expose-gc --require /app/collect.js
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
  - name: green
    base: {cpu: 50m, memory: 64Mi}
    perUser: {cpu: 10m, memory: 10Mi}
    users: 0
    template:
      spec:
        containers:
        - name: shop
          image: localhost/shop-node:1
          command: [node, /app/server.js]
          env:
          - {name: SHOP_VERSION, value: green}
          - {name: MALLOC_ARENA_MAX, value: "1"}
          - {name: MALLOC_TRIM_THRESHOLD_, value: "131072"}
          - name: NODE_OPTIONS
            value: >-
              --max-old-space-size=$(POLYPOD_MAX_MEMORY_MIB) --max-semi-space-size=1
              --expose-gc --require /app/collect.js
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
