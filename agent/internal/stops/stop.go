package stops

import (
	"slices"
	"time"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// shortStop is a little over Kubernetes' default grace period. Once the limit has passed, the agent
// waits for no stop that is as short, or a node on which some Pod is always stopping would never get it.
const shortStop = 40 * time.Second

// stop is a Pod that has been deleted, and still has a running container.
type stop struct {
	name   string
	seenAt time.Time
	// deadline is when its grace period ends, or zero if that is unknown.
	deadline time.Time
	// hasHadSIGTERM is false if it may be in its preStop hooks.
	hasHadSIGTERM bool
}

// stops are a node's, by the Pods' UIDs.
type stops map[string]stop

// after returns the stops that there are now. running has the names of the Pods that have a running
// container, or is nil if the runtime has not answered. report is nil if the reporter has not.
func (earlier stops) after(running map[string]string, report *pb.ReportStopsRequest) stops {
	now := stops{}
	add := func(uid string, s stop) {
		if s.seenAt = earlier[uid].seenAt; s.seenAt.IsZero() {
			s.seenAt = time.Now()
		}
		if running == nil || running[uid] != "" {
			now[uid] = s
		}
	}
	for uid, name := range running {
		// Deleting a Pod by force does not end a stop that is under way.
		if report != nil && !slices.Contains(report.GetKnownUids(), uid) {
			add(uid, stop{name: name})
		}
	}
	for uid, s := range earlier {
		if !slices.Contains(report.GetKnownUids(), uid) {
			add(uid, s)
		}
	}
	for _, pod := range report.GetPods() {
		add(pod.GetUid(), stop{name: pod.GetName(), deadline: pod.GetDeadline().AsTime(), hasHadSIGTERM: !pod.GetMayBeInHook()})
	}
	return now
}

// isWorthWaitingFor gives each Pod the limit, even after its deadline, as a kubelet that has restarted
// begins the grace period again. It gives more only to a Pod that the runtime is sure to be stopping.
// The runtime would not answer a registration before that has ended, so nothing could be gained.
func (s stop) isWorthWaitingFor(limit time.Duration, isOverdue bool) bool {
	if isOverdue && s.deadline.Before(s.seenAt.Add(shortStop)) {
		return false
	}
	return time.Since(s.seenAt) < limit || s.hasHadSIGTERM && time.Now().Before(s.deadline)
}
