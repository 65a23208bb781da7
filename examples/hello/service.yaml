# Two replicas behind one Service, hello. Any edit of the template is a release,
# which switches that Service in a single step.
apiVersion: polypod.io/v1alpha1
kind: PolyPodSet
metadata: {name: hello}
spec:
  replicas: 2
  budget: {cpu: 210m, memory: 128Mi}   # of each replica, during a release too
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
          ports: [{containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 10
