# The paper's example: 18 users of 90m in 1750m, where two full-size versions
# would need 3260m.
apiVersion: polypod.io/v1alpha1
kind: PolyPod
metadata: {name: shop, namespace: default}
spec:
  budget: {cpu: 1750m, memory: 1Gi}
  sharedMemory: 64Mi
  resize: InPlace
  versions:
  - name: blue
    base: {cpu: 10m, memory: 16Mi}
    perUser: {cpu: 90m, memory: 24Mi}
    users: 18
  - name: green
    base: {cpu: 10m, memory: 16Mi}
    perUser: {cpu: 90m, memory: 24Mi}
    users: 0
