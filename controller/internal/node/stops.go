package node

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/controller/internal/objects"
)

// killDelay is how long after a Pod's grace period its containers may still be being stopped. The
// kubelet starts that period late, and gives a container two seconds after its preStop hook.
const killDelay = 5 * time.Second

// StopReporter tells the agent which of the node's Pods are stopping, whenever that is about to
// register with NRI. That is rare and the answer must be fresh, so it keeps no cache.
type StopReporter struct {
	// Pods asks the API server.
	Pods  client.Reader
	Agent pb.AgentClient
	Node  string
}

// Start answers the agent until ctx ends.
func (r StopReporter) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := r.answer(ctx); ctx.Err() == nil {
			ctrl.Log.Info("stopped reporting Pods to the agent; trying again", "reason", explain(err))
		}
	}, time.Second)
	return nil
}

func (r StopReporter) answer(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.Agent.ReportStops(ctx, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
		var pods corev1.PodList
		if err := r.Pods.List(ctx, &pods, client.MatchingFields{"spec.nodeName": r.Node}); err != nil {
			return err
		}
		report := &pb.ReportStopsRequest{Pods: stoppingPods(pods.Items, time.Now())}
		for _, pod := range pods.Items {
			report.KnownUids = append(report.KnownUids, string(pod.UID))
		}
		if err := stream.Send(report); err != nil {
			return err
		}
	}
}

// stoppingPods leaves out a Pod whose containers have all ended, whatever keeps it from going.
func stoppingPods(pods []corev1.Pod, now time.Time) (stopping []*pb.StoppingPod) {
	for _, pod := range pods {
		if objects.IsTerminating(&pod) && !objects.IsTerminal(&pod) {
			stopping = append(stopping, &pb.StoppingPod{
				Name:        client.ObjectKeyFromObject(&pod).String(),
				Uid:         string(pod.UID),
				Deadline:    timestamppb.New(pod.DeletionTimestamp.Add(killDelay)),
				MayBeInHook: mayBeInHook(&pod, now),
			})
		}
	}
	return stopping
}

// mayBeInHook reports whether each container of a terminating Pod that still runs may be in its
// preStop hook. Only the length of a sleep is known. Sidecars get SIGTERM once the others have ended.
func mayBeInHook(pod *corev1.Pod, now time.Time) bool {
	var grace int64
	if pod.DeletionGracePeriodSeconds != nil {
		grace = *pod.DeletionGracePeriodSeconds
	}
	elapsed := grace - int64(pod.DeletionTimestamp.Sub(now).Seconds())
	isAnyRunning := false
	for _, c := range pod.Spec.Containers {
		hasEnded := slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.Name == c.Name && status.State.Running == nil
		})
		if hasEnded {
			continue
		}
		isAnyRunning = true
		if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
			return false
		}
		if sleep := c.Lifecycle.PreStop.Sleep; sleep != nil && sleep.Seconds <= elapsed {
			return false
		}
	}
	return isAnyRunning
}
