package eviction

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

// cluster has one PolyPod, with the Pods anchor, blue and green. It notes its writes.
type cluster struct {
	kube.Source
	kube.SetSource
	kube.Writer

	polypod           *kube.PolyPod
	set               *kube.PolyPodSet
	pods              map[string]*corev1.Pod
	budgets           []policyv1.PodDisruptionBudget
	readErr, evictErr error
	writes            []string
}

func newCluster() *cluster {
	c := &cluster{polypod: &kube.PolyPod{}, pods: map[string]*corev1.Pod{}}
	c.polypod.Name, c.polypod.UID, c.polypod.Status.Anchor = "shop", "uid", "anchor"
	labelOf := map[string]string{"anchor": v1alpha1.LabelRole, "blue": v1alpha1.LabelVersion, "green": v1alpha1.LabelVersion}
	for name, label := range labelOf {
		c.pods[name] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:            name,
				Labels:          map[string]string{v1alpha1.LabelName: "shop", label: name},
				Annotations:     map[string]string{objects.AnnotationAnchor: "anchor"},
				OwnerReferences: []metav1.OwnerReference{objects.OwnerReference(&c.polypod.PolyPod)},
			},
			Spec:   corev1.PodSpec{NodeName: "node"},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
	}
	return c
}

// protect adds a budget for the Pods that have a label.
func (c *cluster) protect(label string, allowed int32) {
	budget := policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed}}
	budget.Spec.Selector = &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: label, Operator: metav1.LabelSelectorOpExists}},
	}
	c.budgets = append(c.budgets, budget)
}

// inSet makes the PolyPod a replica, whose eviction was asked for some time ago, unless that is 0.
func (c *cluster) inSet(state v1alpha1.ReplicaState, ago time.Duration) {
	c.set, c.polypod.Spec.Replica = &kube.PolyPodSet{}, &v1alpha1.Replica{Set: "set", State: state}
	c.polypod.OwnerReferences = []metav1.OwnerReference{objects.SetOwnerReference(&c.set.PolyPodSet)}
	if ago > 0 {
		c.polypod.Annotations = map[string]string{v1alpha1.AnnotationEvicted: objects.Evicted(&c.polypod.PolyPod, time.Now().Add(-ago))}
	}
}

func (c *cluster) Pod(_ context.Context, key client.ObjectKey) (*corev1.Pod, error) {
	return c.pods[key.Name], c.readErr
}

func (c *cluster) PolyPod(context.Context, client.ObjectKey) (*kube.PolyPod, error) {
	return c.polypod, nil
}

func (c *cluster) Set(context.Context, client.ObjectKey) (*kube.PolyPodSet, error) { return c.set, nil }

func (c *cluster) Replicas(context.Context, client.ObjectKey) ([]*v1alpha1.PolyPod, error) {
	return []*v1alpha1.PolyPod{&c.polypod.PolyPod}, nil
}

func (c *cluster) Labelled(context.Context, client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error) {
	return []*corev1.Pod{c.pods["anchor"], c.pods["blue"], c.pods["green"]}, nil, nil
}

func (c *cluster) DisruptionBudgets(context.Context, string) ([]policyv1.PodDisruptionBudget, error) {
	return c.budgets, nil
}

func (c *cluster) Evict(_ context.Context, pod *corev1.Pod) error {
	c.writes = append(c.writes, pod.Name)
	return c.evictErr
}

func (c *cluster) Annotate(context.Context, client.Object, string, string) error {
	c.writes = append(c.writes, "mark")
	return nil
}

func TestAnswers(t *testing.T) {
	const expired = 301 * time.Second
	serving := func(ago time.Duration) func(*cluster) {
		return func(c *cluster) { c.inSet(v1alpha1.ReplicaServing, ago) }
	}
	protected := func(label string, allowed int32) func(*cluster) {
		return func(c *cluster) { c.protect(label, allowed) }
	}
	type setup = []func(*cluster)
	for name, test := range map[string]struct {
		setup setup
		// pod is to be evicted, with the deleteOptions.
		pod, options string
		// refusal is a phrase of it, or empty for none.
		refusal, writes string
	}{
		"a Pod that has gone": {setup{serving(0)}, "other", "", "", ""},
		"a replica's member":  {setup{serving(0)}, "blue", "", "holds this eviction", "mark"},
		"a replica's anchor":  {setup{serving(0)}, "anchor", "", "holds this eviction", "mark"},
		"a second try":        {setup{serving(time.Minute)}, "anchor", "", "holds this eviction", ""},
		"a dry run":           {setup{serving(0)}, "anchor", `"dryRun": ["All"]`, "", ""},
		"a namesake":          {setup{serving(0)}, "anchor", `"preconditions": {"uid": "other"}`, "", ""},
		"a Pod that is stopping": {
			setup{serving(0), func(c *cluster) { c.pods["blue"].DeletionTimestamp = new(metav1.Now()) }}, "blue", "", "", "",
		},
		"a Pod of an earlier anchor": {setup{serving(0), func(c *cluster) { c.polypod.Status.Anchor = "next" }}, "blue", "", "", ""},
		"a replica that has gone":    {setup{serving(0), func(c *cluster) { c.polypod = nil }}, "blue", "", "", ""},
		"a copy of a replica":        {setup{serving(0), func(c *cluster) { c.polypod.OwnerReferences = nil }}, "blue", "", "", ""},
		"a fault":                    {setup{serving(0), func(c *cluster) { c.readErr = errors.New("timeout") }}, "blue", "", "", ""},

		"a member after the hold":  {setup{serving(expired), protected(v1alpha1.LabelVersion, 0)}, "blue", "", "", ""},
		"an anchor after the hold": {setup{serving(expired)}, "anchor", "", "", ""},
		"a protected anchor after the hold": {
			setup{serving(expired), protected(v1alpha1.LabelVersion, 0)}, "anchor", "", "which allows 0", "",
		},
		"a replica that is draining": {
			setup{func(c *cluster) { c.inSet(v1alpha1.ReplicaLeaving, expired) }}, "blue", "", "holds this eviction", "",
		},

		"a lone anchor":                    {nil, "anchor", "", "", ""},
		"a budget for other Pods":          {setup{protected("app", 0)}, "anchor", "", "", ""},
		"a budget for the anchor alone":    {setup{protected(v1alpha1.LabelRole, 0)}, "anchor", "", "", ""},
		"a budget that spares one of two":  {setup{protected(v1alpha1.LabelVersion, 1)}, "anchor", "", "take 2", ""},
		"a budget that spares both":        {setup{protected(v1alpha1.LabelVersion, 2)}, "anchor", "", "", "blue green"},
		"a dry run of that":                {setup{protected(v1alpha1.LabelVersion, 2)}, "anchor", `"dryRun": ["All"]`, "", ""},
		"a budget that has the anchor too": {setup{protected(v1alpha1.LabelName, 2)}, "anchor", "", "take 3", ""},
		"a budget of the anchor's own that spares none": {
			setup{protected(v1alpha1.LabelVersion, 2), protected(v1alpha1.LabelRole, 0)}, "anchor", "", "", "",
		},
		"a member that is not Ready": {
			setup{protected(v1alpha1.LabelVersion, 1), func(c *cluster) { c.pods["green"].Status.Conditions = nil }},
			"anchor", "", "", "blue green",
		},
		"a budget that has just been spent": {
			setup{protected(v1alpha1.LabelVersion, 2), func(c *cluster) { c.evictErr = apierrors.NewTooManyRequests("spent", 0) }},
			"anchor", "", "spent", "blue",
		},
	} {
		c := newCluster()
		for _, change := range test.setup {
			change(c)
		}
		guard := Guard{Pods: c, PolyPods: c, Sets: c, Writer: c}
		response := guard.Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
			Name: test.pod, Object: runtime.RawExtension{Raw: fmt.Appendf(nil, `{"deleteOptions": {%s}}`, test.options)},
		}})
		isHeld := response.Result.Code == http.StatusTooManyRequests
		if response.Allowed == isHeld || isHeld != (test.refusal != "") ||
			!strings.Contains(response.Result.Message, test.refusal) || strings.Join(c.writes, " ") != test.writes {
			t.Errorf("%s: got %+v and the writes %v, want %q and %q", name, response.Result, c.writes, test.refusal, test.writes)
		}
	}
}
