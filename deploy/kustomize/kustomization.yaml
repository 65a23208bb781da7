# With this component, kustomize treats a PolyPodSet as it treats a Deployment.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [fields.yaml]
