package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/test/lab"
)

// podTemplate refers to other objects in every way that kustomize follows for a Deployment.
const podTemplate = `{metadata: {labels: {app: shop}}, spec: {
  serviceAccountName: shop, priorityClassName: shop, imagePullSecrets: [{name: keys}],
  initContainers: [CONTAINER], containers: [CONTAINER],
  affinity: {podAffinity: TERMS, podAntiAffinity: TERMS}, topologySpreadConstraints: [SELECTS],
  volumes: [
    {name: a, configMap: {name: settings}}, {name: b, secret: {secretName: keys}}, {name: c, persistentVolumeClaim: {claimName: shop}},
    {name: d, projected: {sources: [{configMap: {name: settings}}, {secret: {name: keys}}]}}]}}`

func expandedTemplate() string {
	text := strings.NewReplacer(
		"CONTAINER", `{name: app, image: app, envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}], env: [
    {name: A, valueFrom: {configMapKeyRef: {name: settings, key: A}}}, {name: B, valueFrom: {secretKeyRef: {name: keys, key: B}}}]}`,
		"TERMS", `{requiredDuringSchedulingIgnoredDuringExecution: [SELECTS],
    preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: SELECTS}]}`,
	).Replace(podTemplate)
	return strings.ReplaceAll(text, "SELECTS", `{labelSelector: {matchLabels: {app: shop}}}`)
}

const neighbors = `
---
{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {selector: {app: shop}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shop}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: shop}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: shop}}
`

const overlay = `
resources: [app.yaml]
namePrefix: prod-
labels: [{pairs: {env: prod}, includeSelectors: true}, {pairs: {team: sales}, includeTemplates: true}]
commonAnnotations: {owner: sales}
images: [{name: app, newName: registry.example/app, newTag: "2"}]
replicas: [{name: shop, count: 5}]
configMapGenerator: [{name: settings, literals: [A=1]}]
secretGenerator: [{name: keys, literals: [B=2]}]
`

// build runs kustomize on a workload, and returns that as YAML, and the field at a path in it.
func build(t *testing.T, workload, kustomization, path string) (whole, field string) {
	t.Helper()
	dir := t.TempDir()
	lab.Check(t, os.CopyFS(filepath.Join(dir, "polypod"), os.DirFS("kustomize")))
	lab.Check(t, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(workload+neighbors), 0o600))
	lab.Check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	lab.Check(t, err)
	value, err := built.GetByIndex(0).GetFieldValue(path)
	lab.Check(t, err)
	text, err := yaml.Marshal(value)
	lab.Check(t, err)
	return built.GetByIndex(0).MustYaml(), string(text)
}

func TestKustomizeTreatsASetAsADeployment(t *testing.T) {
	const withComponent, aSet = overlay + "components: [polypod]\n", "apiVersion: polypod.io/v1alpha1\nkind: PolyPodSet\n"
	const metadata = "metadata: {name: shop}\n"
	rest := metadata + "spec: {selector: {matchLabels: {app: shop}}, template: " + expandedTemplate() + "}"
	deployment := "apiVersion: apps/v1\nkind: Deployment\n" + rest
	want, wantTemplate := build(t, deployment, overlay, "spec.template")
	want = strings.Replace(want, "apiVersion: apps/v1\nkind: Deployment\n", aSet, 1)

	measured, _ := build(t, aSet+rest, withComponent, "spec")
	if diff := cmp.Diff(want, measured); diff != "" {
		t.Errorf("a measured set differs:\n%s", diff)
	}

	// The manual's example leaves the Deployment as its author wrote it.
	manual, err := os.ReadFile("../docs/delivery.md")
	lab.Check(t, err)
	_, example, _ := strings.Cut(string(manual), "\npatches:")
	example, _, _ = strings.Cut(example, "```")
	patched, _ := build(t, deployment, withComponent+"patches:"+example, "spec")
	if diff := cmp.Diff(want, patched); diff != "" {
		t.Errorf("a patched Deployment differs:\n%s", diff)
	}

	declared := aSet + metadata + "spec: {handover: {services: [shop], routeRefs: [{name: shop}]}, " +
		"versions: [{name: stable, template: " + expandedTemplate() + "}]}"
	whole, template := build(t, declared, withComponent, "spec.versions[0].template")
	if diff := cmp.Diff(wantTemplate, template); diff != "" {
		t.Errorf("a declared set's template differs:\n%s", diff)
	}
	_, handover := build(t, declared, withComponent, "spec.handover")
	if strings.Count(handover, "prod-shop") != 2 || strings.Contains(whole, "\n  template:") || strings.Contains(whole, "\n  selector:") {
		t.Errorf("the declared set is:\n%s", whole)
	}
}
