# The Pods of shop.yaml, for running a PolyPod without the controller.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-anchor}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &anchor {polypod.io/name: shop, polypod.io/role: anchor}
  template:
    metadata:
      labels: *anchor
    spec:
      # Longer than the members': when the anchor ends, they are killed.
      terminationGracePeriodSeconds: 60
      containers:
      - name: anchor
        image: localhost/polypod:0.2.0
        command: [polypod-anchor]
        # Once it is deleted, it waits here until its members have exited.
        lifecycle:
          preStop:
            exec: {command: [polypod-anchor, wait]}
        # The budget, and 10m and 32Mi for the anchor itself. With no requests
        # they equal the limits, which makes the Pod Guaranteed.
        resources:
          limits: {cpu: 1760m, memory: 1056Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-blue}
spec:
  # With resize: Restart, make this a RollingUpdate.
  strategy: {type: Recreate}
  selector:
    matchLabels: &blue {polypod.io/name: shop, polypod.io/version: blue}
  template:
    metadata:
      labels: *blue
      # Wait for the agent, rather than start outside the budget.
      annotations: {required-plugins.noderesource.dev: "[polypod]"}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {polypod.io/name: shop, polypod.io/role: anchor}
      containers:
      - name: shop
        image: localhost/polypod-shop:0.2.0
        args: [serve]
        env: [{name: SHOP_VERSION, value: blue}]
        # A token: the anchor has asked for the budget.
        resources:
          requests: {cpu: 1m, memory: 4Mi}
        readinessProbe:
          httpGet: {path: /healthz, port: 8080}
          periodSeconds: 2
          timeoutSeconds: 10
        lifecycle:
          preStop:
            sleep: {seconds: 15}
---
apiVersion: v1
kind: Service
metadata: {name: shop-blue}
spec:
  selector: {polypod.io/name: shop, polypod.io/version: blue}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-green}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &green {polypod.io/name: shop, polypod.io/version: green}
  template:
    metadata:
      labels: *green
      annotations: {required-plugins.noderesource.dev: "[polypod]"}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {polypod.io/name: shop, polypod.io/role: anchor}
      containers:
      - name: shop
        image: localhost/polypod-shop:0.2.0
        args: [serve]
        env: [{name: SHOP_VERSION, value: green}]
        resources:
          requests: {cpu: 1m, memory: 4Mi}
        readinessProbe:
          httpGet: {path: /healthz, port: 8080}
          periodSeconds: 2
          timeoutSeconds: 10
        lifecycle:
          preStop:
            sleep: {seconds: 15}
---
apiVersion: v1
kind: Service
metadata: {name: shop-green}
spec:
  selector: {polypod.io/name: shop, polypod.io/version: green}
  ports: [{port: 8080}]
