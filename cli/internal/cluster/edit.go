package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/history"
	"github.com/polypod/polypod/internal/quantity"
	"github.com/polypod/polypod/internal/semantic"
)

// EditSet has a function change a set, and writes the difference. If another write comes between, it starts again.
func (c Client) EditSet(ctx context.Context, name string, edit func(*v1alpha1.PolyPodSet) error) (hasChanged bool, err error) {
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // a release writes the status in bursts
	err = retry.RetryOnConflict(backoff, func() error {
		before, err := c.wholeSet(ctx, name)
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		if err := edit(after); err != nil || semantic.Equal(before, after) {
			return err
		}
		patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
		if err == nil {
			err = c.patch(ctx, release.Resource{Set: before}, patch)
		}
		hasChanged = err == nil
		return err
	})
	return hasChanged, err
}

// wholeSet fails for a set of which some part cannot be read, as an edit would lose that part.
func (c Client) wholeSet(ctx context.Context, name string) (*v1alpha1.PolyPodSet, error) {
	stored, err := c.resource(v1alpha1.SetKind).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	set := &v1alpha1.PolyPodSet{}
	data, err := json.Marshal(stored)
	if err == nil {
		err = quantity.Unmarshal(data, set)
	}
	if err != nil {
		return nil, fmt.Errorf("the PolyPodSet %s cannot be read: %w", name, err)
	}
	return set, nil
}

// History returns the entries of a set's history, oldest first.
func (c Client) History(ctx context.Context, set *v1alpha1.PolyPodSet) ([]*appsv1.ControllerRevision, error) {
	labelled, err := list[appsv1.ControllerRevision](ctx, c, appsv1.SchemeGroupVersion.WithResource("controllerrevisions"),
		metav1.ListOptions{LabelSelector: v1alpha1.LabelSet + "=" + set.Name})
	return history.Entries(set, labelled), err
}
