package document

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// filled returns a random T in which no field is zero or at its default.
func filled[T any](seed int64) *T {
	positive := func(c randfill.Continue) int64 { return 1 + c.Int63n(1<<30) }
	value := new(T)
	randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 3).Funcs(
		func(b *bool, _ randfill.Continue) { *b = true },
		func(n *int64, c randfill.Continue) { *n = positive(c) },
		func(s *string, c randfill.Continue) { *s = "s" + c.String(8) },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(positive(c), resource.DecimalSI)
		},
		func(t *timestamppb.Timestamp, c randfill.Continue) { t.Seconds = positive(c) },
		func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte("{}") },
		func(r *v1alpha1.Resize, _ randfill.Continue) { *r = v1alpha1.Restart },
		func(r *pb.Resize, _ randfill.Continue) { *r = pb.Resize_RESIZE_RESTART },
		func(l *v1alpha1.CPULending, _ randfill.Continue) { *l = v1alpha1.CPULendingIdle },
		func(l *pb.CpuLending, _ randfill.Continue) { *l = pb.CpuLending_CPU_LENDING_IDLE },
	).Fill(value)
	return value
}

// walk visits the exported fields under v, and goes into those for which visit
// returns true. The items of a list share its path.
func walk(v reflect.Value, path string, visit func(path string, field reflect.Value) bool) {
	switch v.Interface().(type) {
	case resource.Quantity, metav1.Time, time.Time, *timestamppb.Timestamp, *runtime.RawExtension:
		return
	}
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), path, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name := strings.TrimPrefix(path+"."+field.Name, "."); field.IsExported() && visit(name, value) {
				walk(value, name, visit)
			}
		}
	}
}

func equal(a, b any) bool {
	if message, ok := a.(proto.Message); ok {
		return proto.Equal(message, b.(proto.Message))
	}
	return equality.Semantic.DeepEqual(a, b)
}

// wantCarried checks that conversion reads every field of its input but those
// in unread, and sets every field of its output but those in unset.
func wantCarried[In, Out any](t *testing.T, conversion func(*In) Out, unread, unset []string) {
	t.Helper()
	in, want := filled[In](1), conversion(filled[In](1))
	var gotUnread, gotUnset []string
	walk(reflect.ValueOf(in), "", func(path string, field reflect.Value) bool {
		saved := reflect.ValueOf(field.Interface())
		field.SetZero()
		matters := !equal(conversion(in), want)
		field.Set(saved)
		if !matters {
			gotUnread = append(gotUnread, path)
		}
		return matters
	})
	walk(reflect.ValueOf(want), "", func(path string, field reflect.Value) bool {
		if field.IsZero() {
			gotUnset = append(gotUnset, path)
		}
		return !field.IsZero()
	})
	wantListed(t, "does not read", gotUnread, unread)
	wantListed(t, "does not set", gotUnset, unset)
}

func wantListed(t *testing.T, fault string, got, listed []string) {
	t.Helper()
	for _, path := range slices.Compact(slices.Sorted(slices.Values(got))) {
		if !slices.Contains(listed, path) {
			t.Errorf("the conversion %s %s; convert it, or list it here as one-sided", fault, path)
		}
	}
	for _, path := range listed {
		if !slices.Contains(got, path) {
			t.Errorf("%s is listed as a field that the conversion %s; remove it from the list", path, fault)
		}
	}
}

// wantRoundTrip checks that random values come back unchanged, but for the
// fields in lost, which come back as zero.
func wantRoundTrip[T any](t *testing.T, thereAndBack func(*T) *T, lost ...string) {
	t.Helper()
	for seed := range int64(100) {
		want := filled[T](seed)
		walk(reflect.ValueOf(want), "", func(path string, field reflect.Value) bool {
			if slices.Contains(lost, path) {
				field.SetZero()
			}
			return !field.IsZero()
		})
		if got := thereAndBack(filled[T](seed)); !equal(got, want) {
			t.Fatalf("seed %d: got\n%+v\nwant\n%+v", seed, got, want)
		}
	}
}
