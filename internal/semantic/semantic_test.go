package semantic

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestEqual(t *testing.T) {
	type version struct {
		Memory   resource.Quantity
		Template runtime.RawExtension
		Files    []string
	}
	of := func(memory, template string, files []string) version {
		return version{resource.MustParse(memory), runtime.RawExtension{Raw: []byte(template)}, files}
	}
	for _, c := range []struct {
		other version
		want  bool
	}{
		{of("1Gi", "{}", nil), true},
		{of("1073741824", "{}", []string{}), true},
		{of("1G", "{}", nil), false},
		{of("1Gi", "[]", nil), false},
	} {
		if got := Equal(of("1Gi", "{}", nil), c.other); got != c.want {
			t.Errorf("Equal is %v for %+v", got, c.other)
		}
	}
}
