package prometheus

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// promQL has no experimental functions, one of which reads series that no selector names.
var promQL = parser.NewParser(parser.Options{})

// Scope is the series that a set may read. The controller asks Prometheus with its own rights, so
// a query must not show its author another namespace's, in its value or in an error. The zero value
// has just the series whose label "namespace" is the set's.
type Scope struct {
	// NamespaceLabel, if set, takes the place of "namespace".
	NamespaceLabel string
	// Shared are selectors, which may use $namespace. A metric whose name one of them matches is
	// held to the rest of that selector, in place of the set's namespace.
	Shared []string
	// IsUnknown is set where a query is checked and not sent, and the controller's scope is not known.
	IsUnknown bool
}

// Validate fails if the label or a selector is malformed.
func (s Scope) Validate() error {
	if !model.LegacyValidation.IsValidLabelName(s.namespaceLabel()) {
		return fmt.Errorf("%q is not the name of a label", s.NamespaceLabel)
	}
	_, err := s.sharedIn("default")
	return err
}

func (s Scope) namespaceLabel() string { return cmp.Or(s.NamespaceLabel, "namespace") }

// sharedIn returns the matchers of each shared selector, for a set of some namespace.
func (s Scope) sharedIn(namespace string) (selectors [][]*labels.Matcher, _ error) {
	for _, text := range s.Shared {
		for _, reference := range variable.FindAllString(text, -1) {
			if variableName(reference) != "namespace" { // an author chooses the others, such as the set's name
				return nil, fmt.Errorf("the selector %s has %s, and may use only $namespace", text, reference)
			}
		}
		expanded, err := Variables{Namespace: namespace}.Expand(text)
		if err != nil {
			return nil, fmt.Errorf("the selector %s: %w", text, err)
		}
		matchers, err := promQL.ParseMetricSelector(expanded)
		if err != nil {
			return nil, fmt.Errorf("the selector %s: %w", text, err)
		} else if !slices.ContainsFunc(matchers, isOfName) {
			return nil, fmt.Errorf(`the selector %s names no metric; add __name__=~"PATTERN" to it`, text)
		}
		selectors = append(selectors, matchers)
	}
	return selectors, nil
}

func isOfName(m *labels.Matcher) bool { return m.Name == model.MetricNameLabel }

// Confine returns a query in which every selector is held to what a set of some namespace may read.
// It is printed from the parsed form, so that no server can read it in another way.
func (s Scope) Confine(query, namespace string) (string, error) {
	expr, err := promQL.ParseExpr(query)
	if err != nil {
		return "", err
	} else if s.IsUnknown {
		return expr.String(), nil
	}
	shared, err := s.sharedIn(namespace)
	if err != nil {
		return "", err
	}
	own := []*labels.Matcher{labels.MustNewMatcher(labels.MatchEqual, s.namespaceLabel(), namespace)} // only a pattern can be malformed
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		if selector, isSelector := node.(*parser.VectorSelector); isSelector {
			err = confine(selector, boundsOf(selector, shared, own))
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return expr.String(), nil
}

// boundsOf returns the rest of the first shared selector that has a selector's metric, or else own.
func boundsOf(selector *parser.VectorSelector, shared [][]*labels.Matcher, own []*labels.Matcher) []*labels.Matcher {
	i := slices.IndexFunc(selector.LabelMatchers, func(m *labels.Matcher) bool { return isOfName(m) && m.Type == labels.MatchEqual })
	if i < 0 {
		return own
	}
	isOfAnother := func(m *labels.Matcher) bool { return isOfName(m) && !m.Matches(selector.LabelMatchers[i].Value) }
	for _, matchers := range shared {
		if !slices.ContainsFunc(matchers, isOfAnother) {
			return slices.DeleteFunc(slices.Clone(matchers), isOfName)
		}
	}
	return own
}

// confine adds some bounds to a selector. It refuses one that could then match nothing, as
// "or vector(0)" would turn that into a check that always passes.
func confine(selector *parser.VectorSelector, bounds []*labels.Matcher) error {
	for _, bound := range bounds {
		isGiven := false
		for _, m := range selector.LabelMatchers {
			if m.Name != bound.Name {
				continue
			}
			if bound.Type == labels.MatchEqual && !m.Matches(bound.Value) || m.Type == labels.MatchEqual && !bound.Matches(m.Value) {
				return fmt.Errorf("it selects %s, and this set may read only series with %s; "+
					"an administrator can allow more with the chart's value prometheus.sharedSeries", m, bound)
			}
			isGiven = isGiven || m.Type == bound.Type && m.Value == bound.Value
		}
		if !isGiven {
			selector.LabelMatchers = append(selector.LabelMatchers, bound)
		}
	}
	return nil
}
