package deploy

import (
	"fmt"
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"
)

// The check runs on the interpreter that Argo CD uses, with as few libraries.
func TestArgoCDHealth(t *testing.T) {
	var patch struct{ Data map[string]string }
	data, err := os.ReadFile("argocd-health.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &patch)
	}
	if err != nil {
		t.Fatal(err)
	}
	status := func(generation int, ready, reason, stalled string) string {
		return fmt.Sprintf(`{observedGeneration = %d, conditions = {
			{type = "Ready", status = %q, reason = %q, message = ""}, {type = "Stalled", status = %q}}}`, generation, ready, reason, stalled)
	}
	for status, want := range map[string]string{
		"nil":                                      "Progressing",
		status(1, "True", "Running", "False"):      "Progressing",
		status(2, "True", "Running", "False"):      "Healthy",
		status(2, "False", "HandingOver", "False"): "Progressing",
		status(2, "False", "Paused", "False"):      "Suspended",
		status(2, "False", "Infeasible", "True"):   "Degraded",
	} {
		vm := lua.NewState(lua.Options{SkipOpenLibs: true})
		lua.OpenBase(vm)
		if err := vm.DoString("obj = {metadata = {generation = 2}, status = " + status + "}\n" + patch.Data["resource.customizations.health.polypod.io_PolyPod"]); err != nil {
			t.Fatal(err)
		}
		if got := vm.GetField(vm.Get(-1), "status").String(); got != want {
			t.Errorf("%s is %s, want %s", status, got, want)
		}
		vm.Close()
	}
}
