// Package validation checks specs and requests, for the CLI, the agent and the
// controller alike. A check reports every fault that it finds, but none that
// merely follows from another.
package validation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// FieldError is bad input. Field is a path in the PolyPod document, or the
// name of a request's field.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Invalid returns a FieldError.
func Invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// FieldErrors returns all the bad input that err reports, if any.
func FieldErrors(err error) []*FieldError {
	if all, ok := errors.AsType[errorList](err); ok {
		return all
	}
	if one, ok := errors.AsType[*FieldError](err); ok {
		return []*FieldError{one}
	}
	return nil
}

// Join returns one error for the results of several checks, or nil if all passed.
func Join(results ...error) error {
	var r report
	for _, err := range results {
		r.errs = append(r.errs, FieldErrors(err)...)
	}
	return r.err()
}

// maxSpelledOut keeps an error's text short enough for a condition's message.
const maxSpelledOut = 50

// errorList is one or more FieldErrors. Its text is one line.
type errorList []*FieldError

func (l errorList) Error() string {
	var sentences []string
	for _, e := range l[:min(len(l), maxSpelledOut)] {
		sentences = append(sentences, e.Error())
	}
	if more := len(l) - maxSpelledOut; more > 0 {
		sentences = append(sentences, fmt.Sprintf("And %d more", more))
	}
	for i, sentence := range sentences[:len(sentences)-1] {
		if !strings.HasSuffix(sentence, "?") {
			sentences[i] += "."
		}
	}
	return strings.Join(sentences, " ")
}

// report collects the errors of one check.
type report struct {
	errs errorList
	// faulty are the fields whose values nothing more may be concluded from.
	faulty []string
}

// add records errors, unless their fields are already known to be faulty.
func (r *report) add(err error) {
	for _, e := range FieldErrors(err) {
		if r.sound(e.Field) {
			r.errs, r.faulty = append(r.errs, e), append(r.faulty, e.Field)
		}
	}
}

func (r *report) invalid(field, format string, args ...any) { r.add(Invalid(field, format, args...)) }

// sound reports whether there is no fault in, above or below any of the fields.
func (r *report) sound(fields ...string) bool {
	return !slices.ContainsFunc(r.faulty, func(faulty string) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return within(field, faulty) || within(faulty, field) })
	})
}

func within(field, parent string) bool {
	rest, ok := strings.CutPrefix(field, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (r *report) err() error {
	if len(r.errs) == 0 {
		return nil
	}
	return r.errs
}
