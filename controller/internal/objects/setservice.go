package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/polypod/polypod/api/v1alpha1"
)

// trafficMetadata returns that of a set's Service or route. The controller caches only
// those with the label of a PolyPod's name, which is empty as they serve all replicas.
func trafficMetadata(set *v1alpha1.PolyPodSet, name string, labels map[string]string) metav1.ObjectMeta {
	return setMetadata(set, name, merge(labels, map[string]string{v1alpha1.LabelName: ""}))
}

// SetService returns a Service that leads to a revision in every replica that serves,
// with the ports of all its containers. With no ports it is headless. route may be nil.
func SetService(set *v1alpha1.PolyPodSet, name string, revision *v1alpha1.Version, route *v1alpha1.Route, routePort int32) *corev1.Service {
	ports := declaredPorts(revision)
	if route != nil && routePort != 0 {
		i := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Port == routePort && p.Protocol == corev1.ProtocolTCP })
		if i < 0 {
			i, ports = len(ports), append(ports, servicePort(corev1.ContainerPort{ContainerPort: routePort}))
		}
		if route.Kind == v1alpha1.GRPCRoute {
			ports[i].AppProtocol = new("kubernetes.io/h2c")
		}
	}
	version := map[string]string{v1alpha1.LabelVersion: revision.Name}
	service := &corev1.Service{
		ObjectMeta: trafficMetadata(set, name, version),
		Spec:       corev1.ServiceSpec{Ports: ports, Selector: merge(version, map[string]string{v1alpha1.LabelSet: set.Name, v1alpha1.LabelServing: "true"})},
	}
	if len(ports) == 0 {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service
}

// servicePort names a port that has no name so that a mesh detects its protocol, where
// "tcp-" would have it passed through unread.
func servicePort(port corev1.ContainerPort) corev1.ServicePort {
	protocol, prefix := cmp.Or(port.Protocol, corev1.ProtocolTCP), "port"
	if protocol != corev1.ProtocolTCP {
		prefix = strings.ToLower(string(protocol))
	}
	return corev1.ServicePort{
		Name: cmp.Or(port.Name, fmt.Sprintf("%s-%d", prefix, port.ContainerPort)), Protocol: protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
	}
}

// declaredPorts returns each port of a template once, under a name of its own.
func declaredPorts(revision *v1alpha1.Version) (ports []corev1.ServicePort) {
	template, managed, err := parse(revision)
	if err != nil { // the conditions tell of it
		return nil
	}
	for _, c := range slices.Concat([]corev1.Container{*managed}, template.Spec.Containers) {
		for _, declared := range c.Ports {
			if slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Name == declared.Name }) {
				declared.Name = ""
			}
			port := servicePort(declared)
			if !slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// RoutePort returns the port of a revision to which a route sends requests. If the
// route does not suit the revision, it fails and returns its best guess.
func RoutePort(route *v1alpha1.Route, revision *v1alpha1.Version) (int32, error) {
	var listed []int32
	for _, port := range declaredPorts(revision) {
		if port.Protocol == corev1.ProtocolTCP {
			listed = append(listed, port.Port)
		}
	}
	switch {
	case len(listed) == 0 && route.Port == 0:
		return 0, fmt.Errorf("the template of %q lists no TCP port; give spec.handover.route.port", revision.Name)
	case len(listed) == 0, slices.Contains(listed, route.Port):
		return route.Port, nil
	case route.Port == 0:
		return listed[0], nil
	}
	return listed[0], fmt.Errorf("spec.handover.route.port is %d, and the template of %q lists the ports %v; give one of those, or add it there", route.Port, revision.Name, listed)
}

// RepairedService returns a copy of a set's Service with the selector and the ports that
// it should have. Its type, and the node ports that go with that, are left to its users.
func RepairedService(have, want *corev1.Service) *corev1.Service {
	repaired := have.DeepCopy()
	repaired.Spec.Selector, repaired.Spec.Ports = want.Spec.Selector, slices.Clone(want.Spec.Ports)
	for i, port := range repaired.Spec.Ports {
		j := slices.IndexFunc(have.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name })
		if j < 0 {
			j = slices.IndexFunc(have.Spec.Ports, func(p corev1.ServicePort) bool {
				isRenamed := !slices.ContainsFunc(want.Spec.Ports, func(wanted corev1.ServicePort) bool { return wanted.Name == p.Name })
				return isRenamed && p.Port == port.Port && p.Protocol == port.Protocol
			})
		}
		if j >= 0 {
			repaired.Spec.Ports[i].NodePort = have.Spec.Ports[j].NodePort
		}
	}
	return repaired
}
