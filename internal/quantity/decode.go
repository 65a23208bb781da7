package quantity

import (
	"cmp"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"
)

// Check fails with ErrLimit, and names the field, if decoding some JSON into a value would meet a
// quantity beyond the limits. It goes by the value's type, so a label such as 1e234567 passes.
// It leaves the value as it is, and any other fault to the decoder.
func Check(data []byte, into any) error {
	if !hasLongNumber(data) {
		return nil
	}
	return visitQuantities(data, into, func(_ *field.Path, text string) error { return checkLimits(text) })
}

// hasLongNumber spares most JSON the walk, which costs twice as much as decoding it.
// A quantity that parses, and is beyond the limits, has a long run of digits or a long exponent.
func hasLongNumber(data []byte) bool {
	start := 0 // of the run of digits
	for i, c := range data {
		if c < '0' || c > '9' {
			start = i + 1
			continue
		}
		digits := i + 1 - start
		if digits > maxLength/4 || digits == 3 && longExponent.Match(data[max(0, start-len("e-")):i+1]) {
			return true
		}
	}
	return false
}

// Unmarshal decodes JSON as the API server does, once it has passed Check.
func Unmarshal(data []byte, into any) error {
	if err := Check(data, into); err != nil {
		return err
	}
	if err := json.UnmarshalCaseSensitivePreserveInts(data, into); err != nil {
		return cmp.Or(findMalformed(data, into), err)
	}
	return nil
}

// UnmarshalStrict is Unmarshal, for which a field that is unknown or given twice is an error too.
func UnmarshalStrict(data []byte, into any) error {
	if err := Check(data, into); err != nil {
		return err
	}
	strictErrs, err := json.UnmarshalStrict(data, into)
	if err != nil {
		return cmp.Or(findMalformed(data, into), err)
	}
	return errors.Join(strictErrs...)
}

// findMalformed names the first quantity that does not parse, which the decoder's own error does not.
func findMalformed(data []byte, into any) error {
	return visitQuantities(data, into, func(path *field.Path, text string) error {
		_, err := Parse(text, strings.HasSuffix(path.String(), ".cpu"))
		return err
	})
}
