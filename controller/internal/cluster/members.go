package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// keepMembers gives each accepted version a Pod and a Service, and no other any.
func (s *pass) keepMembers(ctx context.Context) (err error) {
	versions := s.status.Accepted.Versions
	for name, pods := range s.members {
		if plan.Version(versions, name) == nil {
			err = errors.Join(err, s.deleteAll(ctx, pods))
		}
	}
	for name, service := range s.services {
		if plan.Version(versions, name) == nil {
			err = errors.Join(err, s.delete(ctx, service))
		}
	}
	for _, v := range versions {
		err = errors.Join(err, s.keepVersion(ctx, &v))
	}
	return err
}

func (s *pass) keepVersion(ctx context.Context, v *v1alpha1.Version) error {
	member, err := objects.Member(s.p, v, s.status.Anchor)
	if err != nil {
		return err
	}
	for _, pod := range s.staying(v.Name) {
		switch {
		case differ(pod, member), finished(pod) && s.passed(pod.CreationTimestamp.Add(minLifetime)):
			err = errors.Join(err, s.delete(ctx, pod))
		case objects.Gated(pod) && s.budgetInForce() && s.versionStatus(v.Name) != nil:
			err = errors.Join(err, s.pin(ctx, pod))
		}
	}
	err = errors.Join(err, s.deleteAll(ctx, s.superseded(v.Name)))

	var missing []client.Object
	if want, have := objects.Service(s.p, member), s.services[v.Name]; have == nil {
		missing = append(missing, want)
	} else if differ(have, want) {
		err = errors.Join(err, s.delete(ctx, have))
	}
	// The agent would refuse a successor until the last Pod has exited.
	if len(s.members[v.Name]) == 0 || s.needsSurge(v.Name) {
		missing = append(missing, member)
	}
	if len(missing) > 0 && s.create(ctx, "version "+v.Name, missing...) && member.Name != "" {
		s.members[v.Name] = append(s.members[v.Name], member)
	}
	return err
}

func differ(a, b client.Object) bool {
	return a.GetAnnotations()[objects.AnnotationHash] != b.GetAnnotations()[objects.AnnotationHash]
}

func (s *pass) pin(ctx context.Context, pod *corev1.Pod) error {
	gated := pod.DeepCopy()
	objects.Pin(pod, s.anchor)
	return s.Client.Patch(ctx, pod, client.StrategicMergeFrom(gated))
}

// versionStatus returns what this anchor's node has reported of a version, or nil.
func (s *pass) versionStatus(name string) *v1alpha1.VersionStatus {
	if i := slices.IndexFunc(s.status.Versions, func(v v1alpha1.VersionStatus) bool { return v.Name == name }); i >= 0 && s.reported() {
		return &s.status.Versions[i]
	}
	return nil
}

// instance returns what the node has reported of a member. It is the zero
// value if the member has no container.
func (s *pass) instance(pod *corev1.Pod) v1alpha1.Instance {
	if v := s.versionStatus(pod.Labels[v1alpha1.LabelVersion]); v != nil {
		for _, instance := range v.Instances {
			if instance.PodUID == string(pod.UID) {
				return instance
			}
		}
	}
	return v1alpha1.Instance{}
}

// settle is how long it may take every proxy to learn of a Pod that is Ready.
const settle = 5 * time.Second

// serves reports whether a Pod can be reached through its Service.
func (s *pass) serves(pod *corev1.Pod) bool {
	return ready(pod) && s.passed(podCondition(pod, corev1.PodReady).LastTransitionTime.Add(settle))
}

// unfit says why a version is not served by one Ready Pod of the right size.
// It is empty if it is.
func (s *pass) unfit(version string) string {
	switch pods := s.members[version]; {
	case len(pods) == 0:
		return version + " has no Pod"
	case leaving(pods[0]):
		return "Pod " + pods[0].Name + " is stopping"
	case !ready(pods[len(pods)-1]) && !leaving(pods[len(pods)-1]):
		return whyNotReady(pods[len(pods)-1])
	case s.replacing(version):
		return "Pod " + pods[0].Name + " is being replaced"
	case !s.instance(pods[0]).Running:
		return "the agent has not seen Pod " + pods[0].Name + " run"
	}
	return ""
}
