package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	strict "sigs.k8s.io/json"

	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/quantity"
)

const (
	argoGroup = "argoproj.io"
	// defaultDeadline is that of both kinds, which the API server writes into each Deployment.
	defaultDeadline = 600
)

// workload is a Deployment or a Rollout.
type workload struct {
	object *object
	// source has the Pod template. For a Rollout, that may be a Deployment that it refers to.
	source *object
	spec   workloadSpec
	// pod is the template as it was written, and is edited into the set's. template is the
	// same in Go's types, and stays as it was.
	pod      map[string]any
	template *podtemplate.Template
}

type workloadSpec struct {
	Replicas                *int32 `json:"replicas"`
	MinReadySeconds         int32  `json:"minReadySeconds"`
	ProgressDeadlineSeconds int32  `json:"progressDeadlineSeconds"`
	Paused                  bool   `json:"paused"`
	Strategy                struct {
		Type      appsv1.DeploymentStrategyType `json:"type"`
		BlueGreen map[string]any                `json:"blueGreen"`
		Canary    map[string]any                `json:"canary"`
	} `json:"strategy"`
}

func mustJSON[T any](value T) []byte {
	data, _ := json.Marshal(value) // it came from JSON
	return data
}

func str(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...) // any other type is as good as absent
	return text
}

// findWorkloads returns those that have one of some names, or with no names every one, and all that there are.
func findWorkloads(objects []*object, names []string) (chosen, all []*workload, _ error) {
	var kinds []string
	for _, o := range objects {
		if is(o, "apps", "Deployment") || is(o, argoGroup, "Rollout") {
			all = append(all, &workload{object: o, source: o})
		} else if strings.EqualFold(o.GetKind(), "Deployment") {
			return nil, nil, about(o, errors.New("write apiVersion: apps/v1 and kind: Deployment"))
		}
		kinds = append(kinds, o.GetKind())
	}
	for _, w := range slices.Clone(all) {
		if name := str(w.object.Object, "spec", "workloadRef", "name"); name != "" {
			isSource := func(other *workload) bool {
				return other.object.GetKind() == str(w.object.Object, "spec", "workloadRef", "kind") && other.object.GetName() == name && shareNamespace(other.object, w.object)
			}
			if i := slices.IndexFunc(all, isSource); i >= 0 {
				w.source = all[i].object
				all = slices.Delete(all, i, i+1)
			}
		}
	}

	var present []string
	for _, w := range all {
		isNamesake := func(other *workload) bool {
			return other.object.GetName() == w.object.GetName() && shareNamespace(other.object, w.object)
		}
		if present = append(present, w.object.GetName()); len(names) > 0 && !slices.Contains(names, w.object.GetName()) {
			continue
		} else if i := slices.IndexFunc(chosen, isNamesake); i >= 0 {
			return nil, nil, about(w.object, fmt.Errorf("%s has one of that name too; keep one, or if it is a patch, apply it first, as with kustomize build", chosen[i].object.Source))
		}
		chosen = append(chosen, w)
	}
	for _, name := range names {
		if !slices.Contains(present, name) {
			return nil, nil, fmt.Errorf("there is no Deployment or Rollout named %q; the input has %v", name, present)
		}
	}
	if len(chosen) == 0 {
		slices.Sort(kinds)
		return nil, nil, fmt.Errorf("there is no Deployment or Argo Rollout to convert; the input has %s", cmp.Or(strings.Join(slices.Compact(kinds), ", "), "no objects"))
	}
	return chosen, all, nil
}

// podLabels returns those of its template, whatever else is wrong with that.
func (w *workload) podLabels() map[string]string {
	labels, _, _ := unstructured.NestedStringMap(w.source.Object, "spec", "template", "metadata", "labels")
	return labels
}

// takeSettings carries over what the workload says of its replicas and its releases.
func (c *conversion) takeSettings() error {
	if c.object.GetKind() == "Deployment" {
		if err := quantity.UnmarshalStrict(mustJSON(c.object.Object), &appsv1.Deployment{}); err != nil {
			return err
		}
	}
	if err := strict.UnmarshalCaseSensitivePreserveInts(mustJSON(c.object.Object["spec"]), &c.spec); err != nil {
		return err
	}
	spec := &c.set.Spec
	switch replicas := *cmp.Or(c.spec.Replicas, new(int32(1))); {
	case c.set.Name == "":
		return errors.New("metadata.name is missing; give it one")
	case len(validation.IsDNS1035Label(c.set.Name)) > 0:
		return fmt.Errorf("%w: metadata.name: a set's begins the names of Services; use up to 63 lower-case letters, digits and dashes, a letter first", ErrRefused)
	case c.spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return fmt.Errorf("%w: spec.strategy.type: Recreate never runs two revisions at once, and a set does; remove it if that is safe", ErrRefused)
	case replicas < 0 || replicas > 500:
		return fmt.Errorf("%w: spec.replicas: give 0 to 500", ErrRefused)
	default:
		spec.Replicas, spec.Paused = &replicas, c.spec.Paused
	}
	if c.spec.ProgressDeadlineSeconds != defaultDeadline {
		spec.ProgressDeadlineSeconds = max(0, c.spec.ProgressDeadlineSeconds)
	}
	if c.spec.MinReadySeconds > 0 {
		say(&c.Lost, "spec.minReadySeconds: a revision gets traffic 5 s after it is Ready. To watch it for longer before the old one shrinks, give spec.checks.seconds.")
	}
	c.takeArgoStrategy()
	return nil
}

// takeArgoStrategy keeps a Rollout's wait for a person.
func (c *conversion) takeArgoStrategy() {
	blueGreen, canary := c.spec.Strategy.BlueGreen, c.spec.Strategy.Canary
	steps, _ := canary["steps"].([]any)
	waits := func(step any) bool {
		fields, _ := step.(map[string]any)
		pause, pauses := fields["pause"].(map[string]any)
		return pauses && pause["duration"] == nil
	}
	if blueGreen["autoPromotionEnabled"] == false || slices.ContainsFunc(steps, waits) {
		c.set.Spec.Handover.Manual = true
		say(&c.Assumed, `The Rollout waits to be promoted, so each step waits for "polypod approve %s".`, c.set.Name)
	}
	for _, lost := range []struct {
		value         any
		field, remedy string
	}{
		{blueGreen["previewService"], "blueGreen.previewService", "it leads to the released revision from now on. Each revision has a Service of its own, in status.revisions."},
		{blueGreen["prePromotionAnalysis"], "blueGreen.prePromotionAnalysis", "write its queries as spec.checks.metrics."},
		{blueGreen["postPromotionAnalysis"], "blueGreen.postPromotionAnalysis", "write its queries as spec.checks.metrics."},
		{blueGreen["autoPromotionSeconds"], "blueGreen.autoPromotionSeconds", "a revision is promoted once it is Ready; spec.checks.seconds watches it after that."},
		{blueGreen["antiAffinity"], "blueGreen.antiAffinity", "a replica's revisions share a node."},
		{canary["antiAffinity"], "canary.antiAffinity", "a replica's revisions share a node."},
		{canary["canaryService"], "canary.canaryService", "it leads to the released revision from now on. Each revision has a Service of its own, in status.revisions."},
		{canary["steps"], "canary.steps", "a set takes the fewest steps that fit. spec.steps gives others, and spec.checks pauses and judges each."},
		{canary["analysis"], "canary.analysis", "write its queries as spec.checks.metrics."},
		{canary["trafficRouting"], "canary.trafficRouting", "a set weighs traffic only with an HTTPRoute or a GRPCRoute."},
	} {
		if lost.value != nil {
			say(&c.Lost, "spec.strategy.%s: %s", lost.field, lost.remedy)
		}
	}
	if blueGreen != nil || canary != nil {
		say(&c.Next, "Argo Rollouts writes the selectors of the Services that its strategy names. Take them out of the strategy first, so that the set can have them.")
	}
}

// isScaledBy reports whether an object is an autoscaler of the workload.
func (c *conversion) isScaledBy(o *object) bool {
	kind := cmp.Or(str(o.Object, "spec", "scaleTargetRef", "kind"), "Deployment") // as KEDA has it
	return kind == c.object.GetKind() && str(o.Object, "spec", "scaleTargetRef", "name") == c.object.GetName()
}
