package objects

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/semantic"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func versionWith(t *testing.T, template string) *v1alpha1.Version {
	return &v1alpha1.Version{Name: "blue", Template: new(parse[runtime.RawExtension](t, template))}
}

// labelled returns a version whose Pods have the label app=web, and more in their spec.
func labelled(t *testing.T, spec string) v1alpha1.Version {
	return *versionWith(t, `{metadata: {labels: {app: web, tier: front}}, spec: {containers: [{name: app}], `+spec+`}}`)
}

func claimWith(mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}}}
}

func TestAnchorTakesWhatTemplatesAskOfANode(t *testing.T) {
	const (
		anchors  = `labelSelector: {matchLabels: {polypod.io/set: shop, polypod.io/role: anchor}}`
		notOurs  = `{key: polypod.io/set, operator: NotIn, values: [shop]}`
		required = `requiredDuringSchedulingIgnoredDuringExecution`
		web      = `topologyKey: zone, labelSelector: {matchLabels: {app: web}}`
	)
	known := podtemplate.References{
		Claims: map[string]*corev1.PersistentVolumeClaim{"one-pod": claimWith(corev1.ReadWriteOncePod)},
		RuntimeClasses: map[string]*nodev1.RuntimeClass{
			"gpu": new(parse[nodev1.RuntimeClass](t, `{scheduling: {nodeSelector: {gpu: a}, tolerations: [{key: gpu}]}}`)),
		},
	}
	for name, test := range map[string]struct {
		specs []string
		want  string
	}{
		"nothing": {[]string{`affinity: {podAffinity: {}}`}, `{}`},
		"anti-affinity to itself": {
			[]string{`affinity: {podAntiAffinity: {` + required + `: [{` + web + `}]}}`},
			`affinity: {podAntiAffinity: {` + required + `: [{topologyKey: zone, ` + anchors + `}, ` +
				`{topologyKey: zone, labelSelector: {matchLabels: {app: web}, matchExpressions: [` + notOurs + `]}}]}}`,
		},
		"anti-affinity to its own revision": {
			[]string{`affinity: {podAntiAffinity: {` + required + `: [{` + web + `, matchLabelKeys: [pod-template-hash]}]}}`},
			`affinity: {podAntiAffinity: {` + required + `: [{topologyKey: zone, ` + anchors + `}]}}`,
		},
		"anti-affinity to another namespace": {
			[]string{`affinity: {podAntiAffinity: {` + required + `: [{` + web + `, namespaces: [other]}]}}`},
			`affinity: {podAntiAffinity: {` + required + `: [{topologyKey: zone, namespaces: [other], ` +
				`labelSelector: {matchLabels: {app: web}, matchExpressions: [` + notOurs + `]}}]}}`,
		},
		"affinity to itself": {
			[]string{`affinity: {podAffinity: {` + required + `: [{` + web + `}]}}`},
			`affinity: {podAffinity: {` + required + `: [{topologyKey: zone, ` + anchors + `}]}}`,
		},
		"affinity to a cache of its tier": {
			[]string{
				`affinity: {podAffinity: {` + required + `: [{topologyKey: zone, ` +
					`labelSelector: {matchLabels: {app: cache}}, matchLabelKeys: [tier]}]}}`,
			},
			`affinity: {podAffinity: {` + required + `: [{topologyKey: zone, labelSelector: {matchLabels: {app: cache}, ` +
				`matchExpressions: [{key: tier, operator: In, values: [front]}]}}]}}`,
		},
		"the same spread twice": {
			slices.Repeat([]string{
				`topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, ` +
					`matchLabelKeys: [pod-template-hash], ` + web + `}]`,
			}, 2),
			`topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: zone, ` + anchors + `}]`,
		},
		"only what all tolerate": {
			[]string{`tolerations: [{key: a}, {key: b}]`, `tolerations: [{key: b}, {key: c}]`}, `tolerations: [{key: b}]`,
		},
		"class and scheduler": {
			[]string{`priorityClassName: high, schedulerName: packer`}, `{priorityClassName: high, schedulerName: packer}`,
		},
		"claims": {
			slices.Repeat([]string{
				`volumes: [{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, persistentVolumeClaim: {claimName: one-pod}}]`,
			}, 2),
			`claims: [data]`,
		},
		"a RuntimeClass": {
			[]string{`runtimeClassName: gpu`},
			`{tolerations: [{key: gpu}], affinity: {nodeAffinity: {` + required + `: ` +
				`{nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: In, values: [a]}]}]}}}}`,
		},
	} {
		var versions []v1alpha1.Version
		for _, spec := range test.specs {
			versions = append(versions, labelled(t, spec))
		}
		anchorLabels := map[string]string{v1alpha1.LabelSet: "shop", v1alpha1.LabelRole: v1alpha1.RoleAnchor}
		shop := family{"default", v1alpha1.LabelSet, "shop", anchorLabels}
		got := shop.withNeeds(v1alpha1.Anchor{}, Templates(versions), known)
		if !semantic.Equal(got, parse[v1alpha1.Anchor](t, test.want)) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnchorSuitsEveryVersion(t *testing.T) {
	const eitherZone = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: zone, operator: In, values: [a]}]}, {matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}`
	versions := append(slices.Repeat([]v1alpha1.Version{labelled(t, eitherZone)}, 7), labelled(t, `nodeSelector: {disk: ssd}`))
	anchor := ReplicaAnchor(&v1alpha1.PolyPodSet{}, v1alpha1.Resources{}, Templates(versions), podtemplate.References{})
	if terms := anchor.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms; len(terms) != 2 {
		t.Errorf("it has the terms %v", terms)
	}
	for labels, want := range map[string]bool{
		`{zone: a, disk: ssd}`: true, `{zone: b, disk: ssd}`: true, `{zone: c, disk: ssd}`: false, `{zone: a}`: false,
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: parse[map[string]string](t, labels)}}
		if got, err := nodeaffinity.NewRequiredNodeAffinity(nil, anchor.Affinity).Match(node); got != want || err != nil {
			t.Errorf("a node with %s matches: %v, %v", labels, got, err)
		}
	}
}

func TestReplicasOfAVolumeForOneNodeKeepTogether(t *testing.T) {
	templates := Templates([]v1alpha1.Version{labelled(t, `volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]`)})
	for mode, together := range map[corev1.PersistentVolumeAccessMode]bool{corev1.ReadWriteOnce: true, corev1.ReadWriteMany: false} {
		known := podtemplate.References{Claims: map[string]*corev1.PersistentVolumeClaim{"data": claimWith(mode)}}
		got := ReplicaAnchor(&v1alpha1.PolyPodSet{}, v1alpha1.Resources{}, templates, known).Affinity
		if (got.PodAffinity != nil) != together || (got.PodAntiAffinity != nil) == together {
			t.Errorf("with %s: %v", mode, got)
		}
	}
}

// Whatever an idle version asks for, the one that has users must go on running.
func TestLoneAnchorOnlyPrefersAnIdleVersionsNodes(t *testing.T) {
	blue := labelled(t, `nodeSelector: {zone: a}`)
	green := labelled(t, `nodeSelector: {zone: b}, volumes: [{name: a, persistentVolumeClaim: {claimName: absent}}]`)
	blue.Users, green.Name = 1, "green"
	p := &v1alpha1.PolyPod{Status: v1alpha1.Status{Accepted: &v1alpha1.Accepted{Versions: []v1alpha1.Version{blue, green}}}}
	want := parse[corev1.Affinity](t, `nodeAffinity:
  requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}
  preferredDuringSchedulingIgnoredDuringExecution: [
    {weight: 100, preference: {matchExpressions: [{key: zone, operator: In, values: [b]}]}}]`)
	got := Anchor(p, "anchor", Installation{}, Surroundings{}).Spec
	if !semantic.Equal(*got.Affinity, want) || len(got.Volumes) > 0 {
		t.Errorf("got %v and %v", got.Affinity, got.Volumes)
	}
}

func TestAnchorKeepsMeshesOutUnlessToldOtherwise(t *testing.T) {
	const spec = `anchor: {annotations: {mesh.example/inject: "no", linkerd.io/inject: enabled, polypod.io/anchor: other}}`
	p := &v1alpha1.PolyPod{Spec: parse[v1alpha1.Spec](t, spec)}
	anchor := Anchor(p, "anchor", Installation{AssignsUser: true}, Surroundings{})
	if a := anchor.Annotations; a["mesh.example/inject"] != "no" || a["linkerd.io/inject"] != "enabled" ||
		AnchorOf(anchor) != "anchor" || anchor.Labels["sidecar.istio.io/inject"] != "false" {
		t.Errorf("it has %v and %v", anchor.Labels, a)
	}
	if confined := anchor.Spec.Containers[0].SecurityContext; confined.RunAsUser != nil || !*confined.RunAsNonRoot {
		t.Errorf("where the cluster assigns a UID, it has %v", confined)
	}
}
