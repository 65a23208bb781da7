package document

import (
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/validation"
)

func TestAcceptedVersionMayCostNothingPerUser(t *testing.T) {
	base := v1alpha1.Resources{CPU: resource.MustParse("1"), Memory: resource.MustParse("1Gi")}
	data, err := json.Marshal(v1alpha1.Accepted{Versions: []v1alpha1.Version{{Name: "a", Base: base, PerUser: v1alpha1.Resources{CPU: resource.MustParse("0")}}}})
	var saved v1alpha1.Accepted
	if err != nil || json.Unmarshal(data, &saved) != nil {
		t.Fatalf("%s, %v", data, err)
	}
	if err := validation.CheckRunnable(AcceptedSpec(base, &saved)); err != nil {
		t.Error(err)
	}
}
