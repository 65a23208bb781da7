// Package prometheus reads the metrics by which a set's steps are checked.
package prometheus

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Variables are what a query may refer to.
type Variables struct {
	Namespace, Set, Revision, Service string
	WindowSeconds                     int32
}

const variablePattern = `\$[A-Za-z]\w*|\$\{[A-Za-z]\w*\}`

var (
	// variable leaves alone a $ that ends a regular expression, and the $1 of label_replace.
	variable = regexp.MustCompile(variablePattern)
	// token is a string in one of PromQL's three quotes, a comment, or a variable outside those.
	token = regexp.MustCompile(`(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`" + `|#[^\n]*|` + variablePattern)
)

// Expand puts the values in a query. A name goes only between quotes, and is escaped for
// those, so that it can never be read as part of the expression.
func (v Variables) Expand(query string) (expanded string, err error) {
	expanded = token.ReplaceAllStringFunc(query, func(part string) string {
		if part[0] == '#' {
			return part
		}
		return variable.ReplaceAllStringFunc(part, func(reference string) string {
			value, valueErr := v.value(variableName(reference), part[0])
			err = cmp.Or(err, valueErr)
			return value
		})
	})
	return expanded, err
}

func variableName(reference string) string { return strings.Trim(reference, "${}") }

// value takes the first character of the token that the variable is in.
func (v Variables) value(name string, quote byte) (string, error) {
	if name == "window" {
		return fmt.Sprint(v.WindowSeconds, "s"), nil
	}
	text, isKnown := map[string]string{"namespace": v.Namespace, "set": v.Set, "revision": v.Revision, "service": v.Service}[name]
	switch {
	case !isKnown:
		return "", fmt.Errorf("$%s is unknown; use $namespace, $set, $revision, $service or $window", name)
	case quote != '"' && quote != '\'':
		return "", fmt.Errorf(`$%s is text; put it between single or double quotes, as in {%[1]s="$%[1]s"}`, name)
	}
	quoted := strconv.Quote(text)
	return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
}
