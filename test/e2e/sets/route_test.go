//go:build e2e

package sets

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/test/lab"
)

// testRouteIsKept follows a set that was there before Gateway API's CRDs, from
// its start by itself to its deletion.
func testRouteIsKept(t *testing.T, s *set) {
	s.reportIfFailed(t)
	s.awaitSettled(t)
	ask := s.client(t)
	s.awaitAnswer(t, ask, "hello from v1")

	const spec = "{.items[*].spec}"
	want := s.kubectl(t, "get", "httproutes", "-o", "jsonpath="+spec)
	s.kubectl(t, "patch", "httproute", s.Name, "--type=json", "-p", `[
		{"op": "replace", "path": "/spec/hostnames/0", "value": "other.example"},
		{"op": "replace", "path": "/spec/rules/0/backendRefs/0/weight", "value": 0},
		{"op": "add", "path": "/spec/rules/-", "value": {"backendRefs": [{"name": "other", "port": 80}]}}]`)
	s.awaitOutput(t, want, "httproutes", spec)
	s.kubectl(t, "delete", "httproute/"+s.Name, "service/"+s.Status.Revisions[0].Service, "--wait=false")
	s.awaitOutput(t, want, "httproutes", spec)
	s.awaitSettled(t)
	s.awaitAnswer(t, ask, "hello from v1")

	// The copy has the set's labels. The set's repair of its route shows that it has seen the copy since.
	version := s.kubectl(t, "expose", "service", s.Status.Revisions[0].Service, "--name=mine", "-o", "jsonpath={.metadata.resourceVersion}")
	s.kubectl(t, "delete", "httproute/"+s.Name)
	s.awaitOutput(t, want, "httproutes", spec)
	s.awaitState(t, "Running")

	s.awaitHeldByAgents(t, 2)
	s.kubectl(t, "delete", "polypodset", s.Name)
	s.awaitOutput(t, "", "polypods,pods,httproutes", "{.items[*].metadata.name}")
	s.awaitOutput(t, "mine="+version, "services", "{.items[*].metadata.name}={.items[*].metadata.resourceVersion}")
	s.kubectl(t, "delete", "service/mine")
	s.awaitOutput(t, "", "endpointslices", "{.items[*].metadata.name}")
	s.awaitHeldByAgents(t, 0)
}

// awaitHeldByAgents waits until the nodes' agents have so many PolyPods of the namespace.
func (s *set) awaitHeldByAgents(t *testing.T, want int) {
	t.Helper()
	var agents []*lab.Agent
	for _, node := range s.Nodes {
		agents = append(agents, node.Agent(t))
	}
	lab.Eventually(t, fmt.Sprintf("the agents hold %d PolyPods", want), func() error {
		var held int
		for _, agent := range agents {
			list, err := agent.API.List(t.Context(), &pb.ListRequest{Namespace: s.ns()})
			lab.Check(t, err)
			held += len(list.GetPolypods())
		}
		if held != want {
			return fmt.Errorf("they hold %d", held)
		}
		return nil
	})
}

// testNoRouteUntilItServes has a new set that cannot start. Its host name may be another workload's.
func testNoRouteUntilItServes(t *testing.T, s *set) {
	s.Spec.Replicas = new(int32(1))
	template := s.Spec.Versions[0].Template
	template.Raw = bytes.Replace(template.Raw, []byte(`hello:v1"`), []byte(`hello:missing", "imagePullPolicy": "Never"`), 1)
	s.create(t)
	s.awaitState(t, v1alpha1.ReasonReplicaNotReady, "ErrImageNeverPull")
	if routes := s.kubectl(t, "get", "httproutes", "-o", "name"); routes != "" {
		t.Errorf("it has made %s", routes)
	}
}
