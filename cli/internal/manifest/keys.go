package manifest

// key is one way to look objects up: by their relation to a kind and a name, to a label, or to one other object.
type key struct {
	relation   string
	kind, name string
	other      *object
}

func named(kind, name string) key { return key{relation: "is", kind: kind, name: name} }

// scaling finds the autoscalers of a workload.
func scaling(kind, name string) key { return key{relation: "scales", kind: kind, name: name} }

// applyingTo finds the policies that target an object, as those of Gateway API do.
func applyingTo(kind, name string) key { return key{relation: "applies to", kind: kind, name: name} }

// routingTo finds the routes that have a backend of a name.
func routingTo(service string) key { return key{relation: "routes to", name: service} }

// exposing finds the Ingresses that lead to a Service.
func exposing(service string) key { return key{relation: "exposes", name: service} }

// withPodLabel finds the workloads whose templates have a label.
func withPodLabel(name, value string) key {
	return key{relation: "has the label", name: name + "=" + value}
}

// selecting finds the Services that lead to a workload.
func selecting(workload *object) key { return key{relation: "selects", other: workload} }

// selectedBy finds the workloads that a Service leads to.
func selectedBy(service *object) key { return key{relation: "is selected by", other: service} }

// limitRanges finds the LimitRanges, which bear on every workload of their namespace.
var limitRanges = key{relation: "is a LimitRange"}

// These find the objects that do not decode, and so may bear on any workload.
var (
	malformedServices = key{relation: "is a malformed Service"}
	malformedRoutes   = key{relation: "is a malformed route"}
)

// forEach returns a key for each of some Services.
func forEach(services []string, keyOf func(service string) key) (keys []key) {
	for _, service := range services {
		keys = append(keys, keyOf(service))
	}
	return keys
}
