package cluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/background"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

const (
	presenceInterval = 15 * time.Second
	// presenceSeconds outlasts that interval, and the change to another leader.
	presenceSeconds = 45
)

// Presence shows the users of each namespace that the cluster role runs, by renewing a Lease there. They need
// no right outside their namespace to read it, and a heartbeat in each status would wake all who watch those.
type Presence struct {
	Cache  client.Reader
	Client client.Writer
}

// Start renews the Leases until ctx ends.
func (p Presence) Start(ctx context.Context) error {
	background.Repeat(ctx, presenceInterval, p.renewAll,
		"cannot renew the Lease in some namespace, so the CLI will say there that the controller is away")
	return nil
}

func (p Presence) renewAll(ctx context.Context) error {
	owners, err := p.owners(ctx)
	for namespace, owner := range owners {
		lease := coordinationv1.Lease(v1alpha1.HeartbeatLease, namespace).
			WithOwnerReferences(applymetav1.OwnerReference().WithAPIVersion(v1alpha1.GroupVersion.String()).
				WithKind(owner.kind).WithName(owner.GetName()).WithUID(owner.GetUID())).
			WithSpec(coordinationv1.LeaseSpec().WithRenewTime(metav1.NowMicro()).WithLeaseDurationSeconds(presenceSeconds))
		err = errors.Join(err, p.Client.Apply(ctx, lease, client.FieldOwner(kube.FieldManager), client.ForceOwnership))
	}
	return err
}

type leaseOwner struct {
	metav1.Object
	kind string
}

// owners returns the oldest set or lone PolyPod of each namespace. The garbage collector deletes the Lease with that.
func (p Presence) owners(ctx context.Context) (map[string]leaseOwner, error) {
	var sets kube.PolyPodSetList
	var polypods kube.PolyPodList
	for _, kind := range []client.ObjectList{&sets, &polypods} {
		if err := p.Cache.List(ctx, kind, client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
	}
	oldest := map[string]leaseOwner{}
	consider := func(candidate leaseOwner) {
		known, isKnown := oldest[candidate.GetNamespace()]
		if candidate.GetDeletionTimestamp() == nil && (!isKnown || objects.OldestFirst(candidate, known) < 0) {
			oldest[candidate.GetNamespace()] = candidate
		}
	}
	for i := range sets.Items {
		consider(leaseOwner{&sets.Items[i], v1alpha1.SetKind})
	}
	for i := range polypods.Items {
		if polypods.Items[i].ReplicaOf() == "" {
			consider(leaseOwner{&polypods.Items[i], v1alpha1.Kind})
		}
	}
	return oldest, nil
}
