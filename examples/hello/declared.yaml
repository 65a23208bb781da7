# A declared set: two replicas, each within a hard budget, behind a Gateway of
# yours. The set keeps an HTTPRoute, whose weights move the traffic in steps, so
# a release fits in a smaller budget than it would behind a plain Service.
apiVersion: polypod.io/v1alpha1
kind: PolyPodSet
metadata: {name: hello}
spec:
  replicas: 2
  budget: {cpu: 170m, memory: 128Mi}   # of each replica, during a release too
  handover:
    route:
      parentRefs: [{name: public, namespace: gateway}]
      hostnames: [hello.example]
  versions:
  - name: stable
    base: {cpu: 20m, memory: 24Mi}
    perUser: {cpu: 20m, memory: 8Mi}
    users: 4
    template:
      spec:
        containers:
        - name: hello
          image: localhost/polypod-hello:v1
          env: [{name: GREETING, value: hello}]
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 10
