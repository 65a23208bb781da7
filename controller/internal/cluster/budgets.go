package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/eviction"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/semantic"
)

// BudgetReconciler gives a set's anchors a PodDisruptionBudget, while one of the user's selects its members.
type BudgetReconciler struct {
	Cache, Live client.Reader
	Writer      kube.Writer
	Events      events.EventRecorder
}

// Register adds the reconciler to a manager, which runs on even if it may not see budgets.
func (r *BudgetReconciler) Register(mgr ctrl.Manager) error {
	hasOtherRevisions := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !semantic.Equal(e.ObjectOld.(*kube.PolyPodSet).Status.Accepted, e.ObjectNew.(*kube.PolyPodSet).Status.Accepted)
	}}
	hasChanged := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, hasOtherRevisions)
	sets := source.Kind[client.Object](mgr.GetCache(), &kube.PolyPodSet{}, &handler.EnqueueRequestForObject{}, hasChanged)
	budgets := source.Kind[client.Object](mgr.GetCache(), &policyv1.PodDisruptionBudget{},
		handler.EnqueueRequestsFromMapFunc(r.requestsFor))
	return ctrl.NewControllerManagedBy(mgr).Named("budget").WithOptions(queueOptions()).
		WatchesRawSource(source.Func(sets.Start)).WatchesRawSource(source.Func(budgets.Start)).Complete(r)
}

// requestsFor returns the set that a budget was made for, or else those whose Pods it selects.
func (r *BudgetReconciler) requestsFor(ctx context.Context, budget client.Object) (requests []ctrl.Request) {
	if set := budget.GetLabels()[v1alpha1.LabelSet]; set != "" && metav1.GetControllerOf(budget) != nil {
		return requestFor(budget.GetNamespace(), set)
	}
	var sets kube.PolyPodSetList
	if err := r.Cache.List(ctx, &sets, client.InNamespace(budget.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot find the sets beside a budget that has changed", "namespace", budget.GetNamespace())
	}
	for _, s := range sets.Items {
		if eviction.BearsOn(budget.(*policyv1.PodDisruptionBudget), &s.PolyPodSet) {
			requests = append(requests, requestFor(s.Namespace, s.Name)...)
		}
	}
	return requests
}

// Reconcile makes, changes or deletes one set's.
func (r *BudgetReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var all policyv1.PodDisruptionBudgetList
	if err := r.Cache.List(ctx, &all, client.InNamespace(req.Namespace)); err != nil || len(all.Items) == 0 {
		return ctrl.Result{}, err
	}
	s := &kube.PolyPodSet{}
	if err := r.Cache.Get(ctx, req.NamespacedName, s); err != nil || s.DeletionTimestamp != nil || s.Status.Accepted == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var have *policyv1.PodDisruptionBudget
	for i := range all.Items {
		if objects.IsAnchorsBudget(&s.PolyPodSet, &all.Items[i]) {
			have = &all.Items[i]
		}
	}
	want, err := r.wanted(ctx, &s.PolyPodSet, all.Items)
	if err == nil {
		err = r.write(ctx, &s.PolyPodSet, have, want)
	}
	if kube.IsRejection(err) {
		record(ctx, r.Events, s, decision.Warning(v1alpha1.EventAnchorsUnprotected,
			"its anchors can be preempted in spite of its PodDisruptionBudget, as one for them was rejected: %v", err))
	}
	return ctrl.Result{}, err
}

// wanted returns nil if the set needs none.
func (r *BudgetReconciler) wanted(
	ctx context.Context, set *v1alpha1.PolyPodSet, all []policyv1.PodDisruptionBudget,
) (*policyv1.PodDisruptionBudget, error) {
	users, replicas := eviction.BudgetsToExtend(set, all), int32(0)
	if len(users) == 0 {
		return nil, nil
	}
	for _, budget := range users {
		selector := budget.Spec.Selector.DeepCopy()
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: v1alpha1.LabelSet, Operator: metav1.LabelSelectorOpNotIn, Values: []string{set.Name},
		})
		ofOthers, _ := metav1.LabelSelectorAsSelector(selector) // it has selected a member, and so is valid
		var others corev1.PodList
		if err := r.Live.List(ctx, &others, &client.ListOptions{Namespace: set.Namespace, LabelSelector: ofOthers}); err != nil {
			return nil, err
		}
		replicas = max(replicas, eviction.ReplicasWanted(budget, kube.Pointers(others.Items)))
	}
	return objects.AnchorsBudget(set, replicas), nil
}

// write takes nil for a budget that there is not, or should not be.
func (r *BudgetReconciler) write(ctx context.Context, set *v1alpha1.PolyPodSet, have, want *policyv1.PodDisruptionBudget) error {
	switch {
	case have == nil && want == nil:
		return nil
	case want == nil:
		return applier{writer: r.Writer}.apply(ctx, decision.Deleting(have))
	case have == nil:
		return r.create(ctx, set, want)
	}
	after := have.DeepCopy()
	after.Spec, after.OwnerReferences = want.Spec, want.OwnerReferences
	return applier{writer: r.Writer}.apply(ctx, decision.Updating("", have, after))
}

// create does not fail if the cache lacks only the budget that the last reconcile made.
func (r *BudgetReconciler) create(ctx context.Context, set *v1alpha1.PolyPodSet, budget *policyv1.PodDisruptionBudget) error {
	err := r.Writer.Create(ctx, budget)
	var stored policyv1.PodDisruptionBudget
	if apierrors.IsAlreadyExists(err) && r.Live.Get(ctx, client.ObjectKeyFromObject(budget), &stored) == nil &&
		objects.IsAnchorsBudget(set, &stored) {
		return nil
	}
	return err
}
