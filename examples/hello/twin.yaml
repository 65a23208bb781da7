# The Deployment of deployment.yaml under another name. The tutorial keeps it as it is, to compare a set with.
apiVersion: apps/v1
kind: Deployment
metadata: {name: twin}
spec:
  replicas: 2
  selector:
    matchLabels: {app: twin}
  template:
    metadata:
      labels: {app: twin}
    spec:
      containers:
      - name: hello
        image: localhost/polypod-hello:v1
        ports: [{name: http, containerPort: 8080}]
        resources:
          requests: {cpu: 100m, memory: 64Mi}
          limits: {cpu: 200m, memory: 128Mi}
        readinessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          timeoutSeconds: 10
