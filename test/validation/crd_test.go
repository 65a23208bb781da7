package validation

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
)

// set returns a JSON patch that sets one field of the spec.
func set(path, value string) client.Patch {
	return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": "/spec/%s", "value": %s}]`, path, value))
}

type update struct{ path, value, want string }

// wantUpdates tries each update by itself.
func wantUpdates(t *testing.T, s *apiserver.Server, object *unstructured.Unstructured, updates []update) {
	t.Helper()
	for _, u := range updates {
		err := s.Client.Patch(t.Context(), object.DeepCopy(), set(u.path, u.value), client.DryRunAll)
		WantAnswer(t, u.path+"="+u.value, u.want, refusedFields(err), err)
	}
}

func testUpdates(t *testing.T, s *apiserver.Server) {
	object := apiserver.Decode(t, edit("shop", "updated"))[0]
	lab.Check(t, s.Client.Create(t.Context(), object))
	wantUpdates(t, s, object, []update{
		{"budget", `{"cpu": "1.75", "memory": 1073741824}`, ok},
		{"budget/cpu", `2`, "spec.budget.cpu"},
		{"budget/memory", `"2Gi"`, "spec.budget.memory"},
		{"budget", `{"cpu": "1750m"}`, "spec.budget"},
		{"sharedMemory", `"1Gi"`, "spec.sharedMemory"},
		{"versions/0/base/cpu", `"9m"`, baseCPU},
		{"versions/0/base/cpu", `"11m"`, ok},
	})
}

// crd returns the CRD, and the schema of its one version.
func crd(t *testing.T, s *apiserver.Server) (definition *unstructured.Unstructured, schema map[string]any) {
	definition = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}}
	lab.Check(t, s.Client.Get(t.Context(), client.ObjectKey{Name: "polypods.polypod.io"}, definition))
	version := definition.Object["spec"].(map[string]any)["versions"].([]any)[0]
	return definition, version.(map[string]any)["schema"].(map[string]any)
}

func testQuantityPattern(t *testing.T, s *apiserver.Server) {
	_, schema := crd(t, s)
	suffixes := []string{"", "e3", "E+12", "e-99"}
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for _, first := range letters {
		suffixes = append(suffixes, string(first))
		for _, second := range letters {
			suffixes = append(suffixes, string(first)+string(second))
		}
	}
	for _, field := range []string{"sharedMemory", "budget.properties.cpu", "budget.properties.memory"} {
		patterns, _, err := unstructured.NestedSlice(schema, strings.Split("openAPIV3Schema.properties.spec.properties."+field+".allOf", ".")...)
		lab.Check(t, err)
		var compiled []*regexp.Regexp
		for _, pattern := range patterns {
			compiled = append(compiled, regexp.MustCompile(pattern.(map[string]any)["pattern"].(string)))
		}
		for _, number := range []string{"0", "15", "007", "1.5", "1.", ".5", "..", "1.2.3", "1..2"} {
			for _, suffix := range suffixes {
				text := number + suffix
				admitted := !slices.ContainsFunc(compiled, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(text) })
				if _, err := resource.ParseQuantity(text); admitted != (err == nil) {
					t.Fatalf("%s: the patterns and the parser disagree on %s: %v", field, text, err)
				}
			}
		}
	}
}

// testRatcheting stores an object while the CRD has no rules, as an earlier release may have.
func testRatcheting(t *testing.T, s *apiserver.Server) {
	_, schema := crd(t, s)
	strict := schema["openAPIV3Schema"]
	setSchema := func(to any) {
		definition, schema := crd(t, s)
		schema["openAPIV3Schema"] = to
		lab.Check(t, s.Client.Update(t.Context(), definition))
	}
	faulty := edit("1750m", "100001", "10m", "1m", "16Mi", "16", "90m", "-1") +
		"  sharedMemory: 2Gi\n  sharedFiles: [lib, '/[']\n  reserveStep: 2000000\n  progressDeadlineSeconds: 9999999999\n"
	stalled := apiserver.Decode(t, faulty)[0]

	properties := func(object any) map[string]any { return object.(map[string]any)["properties"].(map[string]any) }
	setSchema(map[string]any{"type": "object", "properties": map[string]any{
		"spec": map[string]any{
			"type": "object", "x-kubernetes-preserve-unknown-fields": true,
			// The CRD selects on a field of this, so it cannot be left unknown.
			"properties": map[string]any{"replica": properties(properties(strict)["spec"])["replica"]},
		},
		"status": properties(strict)["status"],
	}})
	lab.Eventually(t, "the rules are off", func() error { return s.Client.Create(t.Context(), stalled) })
	setSchema(strict)
	lab.Eventually(t, "the rules are on", func() error {
		if err := s.Client.Create(t.Context(), apiserver.Decode(t, strings.Replace(faulty, "shop", "new", 1))[0], client.DryRunAll); refusedFields(err) == nil {
			return fmt.Errorf("a new object gives %v", err)
		}
		return nil
	})

	wantUpdates(t, s, stalled, []update{
		{"paused", "true", ok},
		{"versions/0/users", "5", ok},
		{"versions/0/base/cpu", `"10m"`, ok},
		{"versions/0/base/cpu", `"2m"`, baseCPU},
		{"sharedMemory", `"3Gi"`, "spec.sharedMemory"},
	})
	// No rule of the spec applies to the copy of a version in the status.
	stalled.Object["status"] = map[string]any{
		"accepted": map[string]any{"revision": int64(1), "versions": stalled.Object["spec"].(map[string]any)["versions"]},
	}
	lab.Check(t, s.Client.Status().Update(t.Context(), stalled))
}
