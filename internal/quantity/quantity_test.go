package quantity

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// inEachPlace has a Pod's JSON around a quantity, by the path of that quantity.
var inEachPlace = map[string]string{
	"spec.containers[1].resources.limits.memory": `{"spec": {"containers": [{}, {"resources": {"limits": {"memory": %s}}}]}}`,
	"spec.volumes[0].emptyDir.sizeLimit":         `{"spec": {"volumes": [{"name": "a", "emptyDir": {"sizeLimit": %s}}]}}`,
	"spec.overhead.given-twice":                  `{"spec": {"overhead": {"given-twice": %s, "given-twice": "1"}}}`,
	"spec.overhead.after-an-escape":              `{"spec": {"\u006fverhead": {"after-an-escape": %s}}}`,
	"spec.overhead.after-wrong-types": `{"metadata": [{"a": 1}], "status": 1e999, ` +
		`"spec": {"volumes": {"a": []}, "overhead": {"after-wrong-types": %s}}}`,
	"spec.ephemeralContainers[0].resources.limits.io": `{"spec": {"ephemeralContainers": [{"resources": {"limits": {"io": %s}}}]}}`,
}

func TestQuantitiesBeyondTheLimitsAreRefusedByField(t *testing.T) {
	huge := `"` + strings.Repeat("9", 1<<20) + `"`
	for path, form := range inEachPlace {
		for _, value := range []string{`"1e-999999999"`, `1e-999999999`, `" +.5E+999999999 "`, `"1e100"`, huge} {
			for _, decode := range []func([]byte, any) error{Check, Unmarshal, UnmarshalStrict} {
				err := decode(fmt.Appendf(nil, form, value), &corev1.Pod{})
				if !errors.Is(err, ErrLimit) || !strings.HasPrefix(err.Error(), path+": ") || len(err.Error()) > 300 {
					t.Errorf("%.20s at %s: got %.400v", value, path, err)
				}
			}
		}
	}
}

func TestCheckGuardsADecoderThatIgnoresCase(t *testing.T) {
	if err := Check([]byte(`{"SPEC": {"Overhead": {"cpu": "1e-999999999"}}}`), &corev1.Pod{}); !errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestOtherTextsMayLookLikeQuantities(t *testing.T) {
	var pod corev1.Pod
	const data = `{"metadata": {"labels": {"memory": "1e234567"}}, "spec": {"overhead": {"cpu": null, "memory": "1e3"}}}`
	err := UnmarshalStrict([]byte(data), &pod)
	if err != nil || pod.Labels["memory"] != "1e234567" || pod.Spec.Overhead.Memory().Value() != 1000 {
		t.Errorf("got %v, with %v and %v", err, pod.Labels, pod.Spec.Overhead)
	}
}

func TestOtherFaultsAreNamed(t *testing.T) {
	for data, want := range map[string]string{
		`{"spec": {"overhead": {"memory": "1GB"}}}`:       "spec.overhead.memory: 1GB has no Kubernetes unit; write 1Gi",
		`{"spec": {"overhead": {"cpu": "2 cores"}}}`:      "spec.overhead.cpu: 2 cores is not an amount of CPU",
		`{"spec": {"overheads": {"cpu": 1e-999999999}}}`:  `unknown field "spec.overheads"`,
		`{"spec": {"nodeName": 1, "overhead": {"a": 1}}}`: "cannot unmarshal number",
		`{"spec": {"volumes": [,], "overhead": {"a": 1}`:  "invalid character",
	} {
		if err := UnmarshalStrict([]byte(data), &corev1.Pod{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", data, err, want)
		}
	}
}

func TestLimitsAreInclusive(t *testing.T) {
	for text, want := range map[string]error{
		"1e99": nil, "1e-99": nil, "1Ei": nil, strings.Repeat("1", maxLength): nil,
		"1e100": ErrLimit, "1e-100": ErrLimit, strings.Repeat("1", maxLength+1): ErrLimit,
	} {
		if _, err := Parse(text, false); !errors.Is(err, want) {
			t.Errorf("%s: got %v; want %v", text, err, want)
		}
	}
}
