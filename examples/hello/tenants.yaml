# Four tenants behind a Gateway of yours, known by a host name or by a header. A
# release moves them in steps, acme only on Saturday nights, and is rolled back
# if the new revision answers with errors. The metric needs the chart's value
# prometheus.url, and a Prometheus that scrapes the set's Services.
apiVersion: polypod.io/v1alpha1
kind: PolyPodSet
metadata: {name: hello}
spec:
  replicas: 2
  budget: {cpu: 230m, memory: 160Mi}   # of each replica, during a release too
  handover:
    route:
      parentRefs: [{name: public, namespace: gateway}]
      hostnames: [hello.example]
      tenantHeader: X-Tenant           # for tenants with no hostnames
  tenants:
  - name: acme
    users: 2
    hostnames: [acme.hello.example]
    window: {schedule: "0 2 * * 6", duration: 2h, timeZone: Europe/Brussels}
  - {name: globex}
  - {name: initech, hostnames: [initech.hello.example]}
  - {name: umbrella}
  checks:
    metrics:
    - name: errors
      max: 0.01
      query: |
        (sum(rate(http_requests_total{namespace="$namespace", service="$service", code=~"5.."}[$window])) or vector(0))
        / sum(rate(http_requests_total{namespace="$namespace", service="$service"}[$window]))
  versions:
  - name: stable
    base: {cpu: 20m, memory: 24Mi}
    perUser: {cpu: 20m, memory: 8Mi}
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
