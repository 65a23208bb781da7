package manifest

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/specfile"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
	"github.com/polypod/polypod/internal/units"
)

// This file writes a measured set, which is its Deployment under another kind.

// defaultHistoryLimit and defaultStrategy are what the API server writes into each Deployment.
const defaultHistoryLimit = 10

var defaultStrategy = v1alpha1.Strategy{Type: "RollingUpdate", RollingUpdate: &v1alpha1.RollingUpdate{
	MaxSurge: new(intstr.FromString("25%")), MaxUnavailable: new(intstr.FromString("25%")),
}}

// writeMeasuredSpec gives the set the workload's fields, apart from those that the API server would fill in.
func (c *conversion) writeMeasuredSpec() error {
	withoutDefaults(c.pod)
	spec := &c.set.Spec
	spec.Template = &runtime.RawExtension{Raw: mustJSON(c.pod)}
	spec.Selector, spec.MinReadySeconds = c.spec.Selector, c.spec.MinReadySeconds
	if limit := c.spec.RevisionHistoryLimit; limit != nil && *limit != defaultHistoryLimit {
		spec.RevisionHistoryLimit = limit
	}
	if strategy := c.spec.Strategy.Strategy; strategy.RollingUpdate != nil && !semantic.Equal(strategy, defaultStrategy) {
		spec.Strategy = &strategy
	}
	c.noteMeasuredCost()
	c.noteWhereItIsWorse()
	return c.template.CheckAgainst(spec)
}

func (c *conversion) noteMeasuredCost() {
	sizes := sizing.OfSet(&c.set.Spec)
	switch reserved, freeUpTo := sizes.Reserved(), sizes.FreeUpToBytes(); {
	case reserved.MemoryBytes == 0:
		say(&c.Cost, "Its Pods request no memory, so neither do the replicas, unless a LimitRange gives both a default.")
	case freeUpTo == 0:
		say(&c.Cost, "Each replica reserves what a Pod does, %s. A release adds a second set of sidecars and what its revisions use, "+
			"up to blue-green's %s.", show(reserved), show(sizes.BlueGreen()))
	default:
		say(&c.Cost, "Each replica reserves what a Pod does, %s. "+
			"A release needs no more memory while the container %s peaks at %s or less. "+
			"Above that it adds what is lacking, up to blue-green's %s.",
			show(reserved), c.template.Main().Name, units.Mi(freeUpTo), units.Mebibytes(sizes.BlueGreen().MemoryBytes))
	}
}

// noteWhereItIsWorse tells what the manifests show of the ways in which a rolling update would have done better.
func (c *conversion) noteWhereItIsWorse() {
	var update v1alpha1.RollingUpdate
	if given := c.spec.Strategy.RollingUpdate; given != nil {
		update = *given
	}
	replicas := int(max(c.fewestReplicas, int64(*cmp.Or(c.spec.Replicas, new(int32(1))))))
	mayGiveUp, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxUnavailable, defaultStrategy.RollingUpdate.MaxUnavailable),
		replicas, false) // the server refuses one that is malformed
	if mayGiveUp > 0 && c.object.GetKind() == "Deployment" {
		say(&c.Lost, "maxUnavailable: all replicas take each step together. A release that does not fit in their requests "+
			"waits for room, where the Deployment would go on with %s fewer.", units.Count(int64(mayGiveUp), "Pod"))
	}
	if podtemplate.QOSClass(podtemplate.WithDefaults(&c.template.Spec, nil)) == corev1.PodQOSGuaranteed {
		say(&c.Lost, "The Guaranteed class: its container keeps its limits and its OOM score, but two revisions can pass "+
			"one request together, and the kubelet may then evict the replica under memory pressure.")
	}
	if len(c.peers(limitRanges)) > 0 {
		say(&c.Lost, "A LimitRange applies to each replica's anchor too. Its max for memory must admit the limits of two revisions "+
			"together, and a high min or a low maxLimitRequestRatio makes a replica reserve more than a Pod did.")
	}
}

// setText returns the set's manifest. Where it can, that is the Deployment's own, with its comments and its order of fields.
func (c *conversion) setText() []byte {
	var document yaml.Node
	if c.isRewritten || c.object.Text == nil || yaml.Unmarshal(c.object.Text, &document) != nil {
		return mustYAML(&c.set)
	}
	root := document.Content[0]
	version, kind := ownField(root, "apiVersion"), ownField(root, "kind")
	if version == nil || kind == nil {
		return mustYAML(&c.set)
	}
	version.SetString(c.set.APIVersion)
	kind.SetString(c.set.Kind)
	text, _ := specfile.Print(&document) // it has been printed before
	return text
}

// ownField returns the value that kubectl takes for a field of a mapping, or nil if that is written elsewhere, or used elsewhere.
func ownField(mapping *yaml.Node, name string) (value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			value = pair[1]
		}
	}
	if value == nil || value.Kind == yaml.AliasNode || value.Anchor != "" {
		return nil
	}
	return value
}
