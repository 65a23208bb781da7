// Package quantity reads Kubernetes quantities in bounded time. Kubernetes' own parser works out
// every digit, so it never finishes with 1e-999999999, and neither does a decoder that calls it.
package quantity

import (
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/internal/units"
)

const maxLength = 64

var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

// ErrLimit is in the error for a quantity that is too costly to parse.
var ErrLimit = fmt.Errorf("a quantity may have %d characters, and its exponent 2 digits", maxLength)

// Parse reads a quantity. Its error says how to write one, as an amount of CPU or else of bytes.
func Parse(text string, isCPU bool) (resource.Quantity, error) {
	if err := checkLimits(text); err != nil {
		return resource.Quantity{}, err
	}
	parsed, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, errors.New(units.WrongUnit(text, isCPU))
	}
	return parsed, nil
}

func checkLimits(text string) error {
	if len(text) > maxLength || longExponent.MatchString(text) {
		return fmt.Errorf("%.40s is not an amount that can be read, as %w; write it like 500m or 64Mi", text, ErrLimit)
	}
	return nil
}
