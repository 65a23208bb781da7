package node

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/internal/labels"
)

// watchAgent queues each of the role's PolyPods that changes in the agent. Every
// connection starts with all of them, which is how stale ones are found.
func (r *Reconciler) watchAgent(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	go func() {
		for ctx.Err() == nil {
			known, err := r.follow(ctx, queue.Add)
			ctrl.Log.Info("lost the agent's watch", "reason", explain(err))
			for req := range known { // their status should say so
				queue.Add(req)
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}()
	return nil
}

// follow watches until it fails, and returns the PolyPods that the agent then had.
func (r *Reconciler) follow(ctx context.Context, changed func(ctrl.Request)) (map[ctrl.Request]bool, error) {
	known := map[ctrl.Request]bool{}
	stream, err := r.Agent.Watch(ctx, &pb.WatchRequest{}, grpc.WaitForReady(true))
	for err == nil {
		var event *pb.WatchResponse
		event, err = stream.Recv()
		if p := event.GetPolypod(); strings.HasPrefix(p.GetOwner(), labels.ControllerOwnerPrefix) {
			req := ctrl.Request{NamespacedName: types.NamespacedName{Namespace: p.GetNamespace(), Name: p.GetName()}}
			if known[req] = true; event.GetDeleted() {
				delete(known, req)
			}
			changed(req)
		}
	}
	return known, err
}
