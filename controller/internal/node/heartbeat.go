package node

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/background"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
)

// LeaseRole is the value of v1alpha1.LabelRole on a node role's Lease.
const LeaseRole = "node"

const heartbeatInterval = placement.HeartbeatTimeout / 4

// Heartbeat shows the cluster role that the reports from a node are up to date,
// by renewing a Lease with the node's name.
type Heartbeat struct {
	Client          client.Client
	Node, Namespace string
	// PodName and PodUID, if set, are those of the Pod that the Lease is deleted with.
	PodName string
	PodUID  types.UID
}

// Start renews the Lease until ctx ends.
func (h Heartbeat) Start(ctx context.Context) error {
	background.Repeat(ctx, heartbeatInterval, h.Renew, "cannot renew the node's Lease, so its PolyPods will not be Ready")
	return nil
}

// Renew renews the Lease once, or creates it.
func (h Heartbeat) Renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatInterval)
	defer cancel()
	lease := coordinationv1.Lease(h.Node, h.Namespace).WithLabels(map[string]string{v1alpha1.LabelRole: LeaseRole}).
		WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(h.Node).WithRenewTime(metav1.NowMicro()).
			WithLeaseDurationSeconds(int32(placement.HeartbeatTimeout / time.Second)))
	if h.PodUID != "" {
		lease.WithOwnerReferences(applymetav1.OwnerReference().WithAPIVersion("v1").WithKind("Pod").WithName(h.PodName).WithUID(h.PodUID))
	}
	return h.Client.Apply(ctx, lease, client.FieldOwner("polypod-node"), client.ForceOwnership)
}
