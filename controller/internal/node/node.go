// Package node is the controller's node role. It has this node's agent carry
// out what the cluster role has written in a PolyPod's status, and reports back
// there. It decides nothing and remembers nothing.
package node

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/internal/convert/document"
)

const (
	// ownerPrefix begins the owner of each PolyPod that the role gives the agent.
	ownerPrefix = "controller/"

	retryInterval  = 2 * time.Second
	resyncInterval = time.Minute
)

// Reconciler serves the PolyPods of one node.
type Reconciler struct {
	// Client must not read from a cache: an order from a stale status could
	// undo a newer one.
	Client client.Client
	Agent  pb.AgentClient
	Node   string
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("node").For(&v1alpha1.PolyPod{}, builder.OnlyMetadata).
		WatchesRawSource(source.Func(r.watchAgent)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, ReconciliationTimeout: 2 * time.Minute}).Complete(r)
}

// Reconcile brings the agent in line with one PolyPod, and its status in line
// with the agent.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	p := &v1alpha1.PolyPod{}
	if err := r.Client.Get(ctx, req.NamespacedName, p); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if p.Status.Node != r.Node || p.Status.Accepted == nil || p.DeletionTimestamp != nil {
		_, err := r.dropStale(ctx, req, "")
		return ctrl.Result{}, err
	}

	next := p.DeepCopy()
	report := &next.Status.Report
	if report.Anchor != p.Status.Anchor {
		*report = v1alpha1.Report{Anchor: p.Status.Anchor, Done: report.Done}
	}
	result := ctrl.Result{RequeueAfter: resyncInterval}
	report.Problem = ""
	if err := r.serve(ctx, req, next); err != nil {
		report.Problem, result.RequeueAfter = explain(err), retryInterval
	}
	if equality.Semantic.DeepEqual(p.Status, next.Status) {
		return result, nil
	}
	err := r.Client.Status().Patch(ctx, next, client.MergeFromWithOptions(p, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // that change brings us back
		err = nil
	}
	return result, err
}

// serve fills in the node's part of the status as far as it gets.
func (r *Reconciler) serve(ctx context.Context, req ctrl.Request, p *v1alpha1.PolyPod) error {
	// A new anchor is a new life, which starts from the status and not from
	// whatever this agent remembers.
	owner := fmt.Sprintf("%s%s/%s", ownerPrefix, p.UID, p.Status.Anchor)
	held, err := r.dropStale(ctx, req, owner)
	if err != nil {
		return err
	} else if held != nil && held.GetOwner() != owner {
		return fmt.Errorf(`a PolyPod of this name was applied to the agent by hand; remove it with "polypod delete" on %s`, r.Node)
	}

	// Counts, once reported, are where a new life starts.
	apply := &pb.ApplyRequest{Ref: ref(req, held), Owner: owner, Spec: document.AcceptedSpec(p.Spec.Budget, p.Status.Accepted)}
	if len(p.Status.Versions) > 0 {
		counts := document.Counts(p)
		apply.InitialUsers = map[string]int64{}
		for _, v := range p.Status.Accepted.Versions {
			apply.InitialUsers[v.Name] = counts[v.Name]
		}
	}
	applied, applyErr := r.Agent.Apply(ctx, apply)
	if applyErr == nil {
		if held = applied.GetPolypod(); held.GetRequestedSpec() == nil {
			p.Status.Report.Accepted = p.Status.Accepted.Revision
		}
	} else if held == nil {
		return applyErr
	}

	// The order goes ahead even so: it may be what makes room for the spec.
	stage, orderErr := r.carryOut(ctx, ref(req, held), p)
	if orderErr != nil && !refused(orderErr) {
		return orderErr // it may or may not have changed the counts, so they cannot be reported
	}
	now, err := r.Agent.Get(ctx, &pb.GetRequest{Ref: ref(req, held)})
	if err != nil {
		return err
	}
	publish(&p.Status, now.GetPolypod(), stage)
	return cmp.Or(orderErr, applyErr)
}

func ref(req ctrl.Request, held *pb.PolyPod) *pb.Ref {
	return &pb.Ref{Namespace: req.Namespace, Name: req.Name, Uid: held.GetUid()}
}

// dropStale returns the agent's PolyPod, after deleting one that the role made
// for another owner: a resource that has gone, or an anchor that has.
func (r *Reconciler) dropStale(ctx context.Context, req ctrl.Request, owner string) (*pb.PolyPod, error) {
	resp, err := r.Agent.Get(ctx, &pb.GetRequest{Ref: ref(req, nil)})
	held := resp.GetPolypod()
	if err == nil && held.GetOwner() != owner && strings.HasPrefix(held.GetOwner(), ownerPrefix) {
		ctrl.LoggerFrom(ctx).Info("dropping stale state", "owner", held.GetOwner())
		_, err = r.Agent.Delete(ctx, &pb.DeleteRequest{Ref: ref(req, held)})
		held = nil
	}
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	return held, err
}

// publish copies the agent's status. An order is reported as done in the same
// write as the counts that it led to.
func publish(s *v1alpha1.Status, held *pb.PolyPod, stage stage) {
	now := document.Status(held)
	s.Revision, s.Cgroup, s.Allocated, s.Slots = now.Revision, now.Cgroup, now.Allocated, now.Slots
	s.Versions, s.Step, s.Strays, s.Report.Conditions = now.Versions, now.Step, now.Strays, now.Conditions
	// The API server keeps whole seconds, and anything finer would look like news.
	if s.Step != nil {
		s.Step.BeginTime = s.Step.BeginTime.Rfc3339Copy()
	}
	for i := range s.Report.Conditions {
		c := &s.Report.Conditions[i]
		c.LastTransitionTime = c.LastTransitionTime.Rfc3339Copy()
	}

	s.Report.Begun = ""
	switch stage {
	case begun:
		s.Report.Begun = s.Order.ID
	case done:
		s.Report.Done = s.Order.ID
	}
}

// refused reports whether the agent has declined a call, and so changed nothing.
func refused(err error) bool { return status.Code(err) == codes.FailedPrecondition }

func explain(err error) string {
	s := status.Convert(err)
	if s.Code() == codes.Unavailable && strings.Contains(s.Message(), "dial unix") {
		return "the agent does not answer"
	}
	return s.Message()
}
