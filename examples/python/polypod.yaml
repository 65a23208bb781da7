# Two versions of shop.py, behind the router of ../kubernetes/router.yaml. The
# image is Python 3.11, Flask and gunicorn, with this directory at /app. The sizes
# are generous, to measure in: "polypod recommend" then gives tighter ones.
apiVersion: polypod.io/v1alpha1
kind: PolyPod
metadata: {name: shop}
spec:
  budget: {cpu: 500m, memory: 640Mi}
  sharedMemory: 64Mi
  cpuLending: Idle
  handover:
    webhook: {service: shop-router, path: /handover}
  versions:
  - name: blue
    base: {cpu: 50m, memory: 96Mi}
    perUser: {cpu: 10m, memory: 10Mi}
    users: 18
    template:
      spec:
        containers:
        - name: shop
          image: localhost/shop-python:1
          command: [gunicorn, --chdir=/app, --bind=:8080, --worker-tmp-dir=/dev/shm, "shop:app"]
          args: [--workers=$(POLYPOD_MAX_CPUS), --threads=4]
          env: [{name: SHOP_VERSION, value: blue}]
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
  - name: green
    base: {cpu: 50m, memory: 96Mi}
    perUser: {cpu: 10m, memory: 10Mi}
    users: 0
    template:
      spec:
        containers:
        - name: shop
          image: localhost/shop-python:1
          command: [gunicorn, --chdir=/app, --bind=:8080, --worker-tmp-dir=/dev/shm, "shop:app"]
          args: [--workers=$(POLYPOD_MAX_CPUS), --threads=4]
          env: [{name: SHOP_VERSION, value: green}]
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
