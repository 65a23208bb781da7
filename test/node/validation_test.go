package node

import (
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/validation"
)

// It calls the API itself, since the CLI would refuse a spec first.
func TestAgentAnswersTheTableOfSpecs(t *testing.T) {
	agent := newNode(t, lab.RuntimeOptions{})
	for _, tc := range validation.Cases {
		if tc.Want.Agent == validation.NotSent {
			continue
		}
		var p v1alpha1.PolyPod
		lab.Check(t, yaml.Unmarshal([]byte(tc.Document), &p))
		ref := &pb.Ref{Name: p.Name}
		_, err := agent.API.Apply(t.Context(), &pb.ApplyRequest{Ref: ref, Spec: document.AgentSpec(p.Spec)})
		var fields []string
		for _, detail := range status.Convert(err).Details() {
			bad, _ := detail.(*errdetails.BadRequest)
			for _, violation := range bad.GetFieldViolations() {
				fields = append(fields, violation.GetField())
			}
		}
		if validation.WantAnswer(t, tc.Name, tc.Want.Agent, fields, err); err == nil {
			_, err = agent.API.Delete(t.Context(), &pb.DeleteRequest{Ref: ref})
			lab.Check(t, err)
		}
	}
}
