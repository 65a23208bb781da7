package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// unexpandedInSpec are the fields whose own fields are Kubernetes', are plain from their type, or are only for PolyPod's parts to read.
var unexpandedInSpec = []string{
	"affinity", "tolerations", "topologySpreadConstraints", "selector", "budget", "base", "perUser", "replica", "measured",
}

// expandedInStatus are the fields of a status that a user's program may want the fields of.
var expandedInStatus = []string{"revisions", "order", "waiting"}

// resources has a table of the fields of each resource's spec, and of its status.
func resources() (string, error) {
	var page strings.Builder
	page.WriteString("# Resources\n\nBoth are in `polypod.io/v1alpha1`. `kubectl explain` gives the same text, and also for the " +
		"fields of those objects that are not listed here.\n")
	for _, plural := range []string{"polypodsets", "polypods"} {
		text, err := os.ReadFile("deploy/chart/crds/polypod.io_" + plural + ".yaml")
		if err != nil {
			return "", err
		}
		var crd apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return "", err
		}
		kind, schema := crd.Spec.Names.Kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", kind, oneLine(schema.Description))
		const heading = "\n### %s %s\n\n| field | type | description |\n|---|---|---|\n"
		fmt.Fprintf(&page, heading, kind, "spec")
		writeFields(&page, "", schema.Properties["spec"], func(name string) bool { return !slices.Contains(unexpandedInSpec, name) })
		fmt.Fprintf(&page, heading, kind, "status")
		writeFields(&page, "", schema.Properties["status"], func(name string) bool { return slices.Contains(expandedInStatus, name) })
	}
	return page.String(), nil
}

func writeFields(table io.Writer, prefix string, object apiextensions.JSONSchemaProps, isExpanded func(name string) bool) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field, path := object.Properties[name], prefix+name
		facts := []string{typeOf(field)}
		if slices.Contains(object.Required, name) {
			facts = append(facts, "required")
		}
		if field.Default != nil {
			facts = append(facts, fmt.Sprintf("default `%s`", field.Default.Raw))
		}
		fmt.Fprintf(table, "| `%s` | %s | %s |\n", path, strings.Join(facts, ", "), oneLine(field.Description))
		if field.Items != nil {
			field, path = *field.Items.Schema, path+"[]"
		}
		if isExpanded(name) {
			writeFields(table, path+".", field, isExpanded)
		}
	}
}

func typeOf(field apiextensions.JSONSchemaProps) string {
	_, hasCPU := field.Properties["cpu"]
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, strings.ReplaceAll(string(value.Raw), `"`, "`"))
		}
		return strings.Join(values, " or ")
	case hasCPU:
		return "`cpu` and `memory`"
	case field.Type == "":
		return "number or string"
	case field.Items != nil && field.MaxItems != nil:
		return fmt.Sprintf("up to %d %ss", *field.MaxItems, field.Items.Schema.Type)
	case field.Items != nil:
		return "list of " + field.Items.Schema.Type + "s"
	}
	return field.Type
}

// oneLine makes a description fit in a table's cell.
func oneLine(description string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`).Replace(strings.Join(strings.Fields(description), " "))
}
