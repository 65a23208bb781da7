// Package semantic compares API objects by what they mean.
package semantic

import (
	"bytes"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/conversion"
)

// equalities would otherwise go through a template byte by byte, with reflection.
var equalities = func() conversion.Equalities {
	all := equality.Semantic.Copy()
	if err := all.AddFunc(bytes.Equal); err != nil {
		panic(err)
	}
	return all
}()

// Equal is equality.Semantic.DeepEqual. It is many times faster for values that are the
// same in every bit, as most are that a controller compares.
func Equal[T any](a, b T) bool { return reflect.DeepEqual(a, b) || equalities.DeepEqual(a, b) }
