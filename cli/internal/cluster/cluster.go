// Package cluster is how the CLI reads and steers PolyPodSets and PolyPods through an API server.
// The built-in role view allows all that it reads, and edit all that it writes.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/release"
)

var kinds = []string{v1alpha1.SetKind, v1alpha1.Kind}

// ErrNotInstalled is for a cluster that has neither kind.
var ErrNotInstalled = errors.New(`this cluster has no PolyPod CRDs; check "kubectl config current-context", or install PolyPod's chart`)

// Client works in one namespace, or in all if that is empty.
type Client struct {
	API       dynamic.Interface
	Config    *rest.Config
	Namespace string
}

// Target is what a command's argument names. An empty field matches anything.
type Target struct{ Kind, Name string }

// ParseTarget reads NAME or KIND/NAME.
func ParseTarget(arg string) (Target, error) {
	resource, name, hasKind := strings.Cut(arg, "/")
	if !hasKind {
		resource, name = "", arg
	}
	if name == "" || strings.ContainsAny(name, "/%") || strings.Trim(name, ".") == "" {
		return Target{}, fmt.Errorf("%q is no name; write NAME, polypodset/NAME or polypod/NAME", arg)
	} else if !hasKind {
		return Target{Name: name}, nil
	}
	if kind := KindNamed(resource); kind != "" {
		return Target{kind, name}, nil
	}
	return Target{}, fmt.Errorf("%q is no kind of PolyPod's; write polypodset/%s or polypod/%[2]s", resource, name)
}

// KindNamed returns the kind that a word stands for in kubectl, if it is one of ours.
func KindNamed(resource string) string {
	switch strings.TrimSuffix(strings.ToLower(resource), "."+v1alpha1.GroupVersion.Group) {
	case "polypodset", "polypodsets", "pps":
		return v1alpha1.SetKind
	case "polypod", "polypods", "pp":
		return v1alpha1.Kind
	}
	return ""
}

func (c Client) resource(kind string) dynamic.ResourceInterface {
	return c.API.Resource(v1alpha1.GroupVersion.WithResource(strings.ToLower(kind) + "s")).Namespace(c.Namespace)
}

// List returns all that the user may list.
func (c Client) List(ctx context.Context) (Snapshot, error) {
	s, err := c.read(func(kind string) ([]unstructured.Unstructured, error) {
		list, err := c.resource(kind).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
	switch {
	case err != nil:
		return s, err
	case len(s.kinds) > 0:
		s.heartbeats = c.heartbeats(ctx)
		return s, nil
	case s.Forbidden != nil:
		return s, s.Forbidden
	}
	return s, ErrNotInstalled
}

// Get returns the resources that a target names, without a set's replicas. It needs no right to list.
func (c Client) Get(ctx context.Context, t Target) ([]release.Resource, error) {
	s, err := c.read(func(kind string) ([]unstructured.Unstructured, error) {
		found, err := c.resource(kind).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return []unstructured.Unstructured{*found}, nil
	})
	if err != nil {
		return nil, err
	}
	return s.Find(t)
}

// Lookup returns one object as it is stored, or nil if there is none.
func (c Client) Lookup(ctx context.Context, kind, name string) (*unstructured.Unstructured, error) {
	stored, err := c.resource(kind).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return stored, err
}

// read asks for both kinds. A user may have the right to only one, and a cluster the CRD of only one.
func (c Client) read(fetch func(kind string) ([]unstructured.Unstructured, error)) (Snapshot, error) {
	s := Snapshot{namespace: c.Namespace}
	for _, kind := range kinds {
		switch items, err := fetch(kind); {
		case apierrors.IsNotFound(err):
		case apierrors.IsForbidden(err):
			if s.Forbidden == nil {
				s.Forbidden = err
			}
		case err != nil:
			return s, err
		default:
			s.kinds = append(s.kinds, kind)
			for i := range items {
				s.objects = append(s.objects, decode(&items[i]))
			}
		}
	}
	return s, nil
}

// Annotate sets one annotation.
func (c Client) Annotate(ctx context.Context, r release.Resource, key, value string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}}})
	if err != nil {
		return err
	}
	return c.patch(ctx, r, patch)
}

// SetPaused sets spec.paused, or removes it.
func (c Client) SetPaused(ctx context.Context, r release.Resource, paused bool) error {
	if paused {
		return c.patch(ctx, r, []byte(`{"spec": {"paused": true}}`))
	}
	return c.patch(ctx, r, []byte(`{"spec": {"paused": null}}`))
}

func (c Client) patch(ctx context.Context, r release.Resource, patch []byte) error {
	_, err := c.resource(r.Kind()).Patch(ctx, r.Meta().Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "polypod"})
	return err
}

// Core lists objects of Kubernetes' core group, such as "services".
func Core[T any](ctx context.Context, c Client, resource, fieldSelector string) ([]*T, error) {
	return list[T](ctx, c, schema.GroupVersionResource{Version: "v1", Resource: resource}, metav1.ListOptions{FieldSelector: fieldSelector})
}

func list[T any](ctx context.Context, c Client, resource schema.GroupVersionResource, options metav1.ListOptions) ([]*T, error) {
	stored, err := c.API.Resource(resource).Namespace(c.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	all := make([]*T, len(stored.Items))
	for i, item := range stored.Items {
		all[i] = new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}
