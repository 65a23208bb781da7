//go:build e2e

package sets

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// A request that takes longer than this has failed.
const requestTimeout = 10 * time.Second

// answer is what examples/hello says, as in "hello from v1", and the Pod that said it.
type answer struct{ text, pod string }

func parseAnswer(line string) answer {
	text, pod, _ := strings.Cut(strings.TrimSpace(line), " on ")
	return answer{text, pod}
}

// client returns a function that sends one request to the set, as its users
// would, and never tries it again.
func (s *set) client(t *testing.T) func() (answer, error) { return s.clientOf(t, v1alpha1.Tenant{}) }

// clientOf is client for a tenant's users.
func (s *set) clientOf(t *testing.T, tenant v1alpha1.Tenant) func() (answer, error) {
	route := s.Spec.Handover.Route
	if route == nil {
		return httpClient(s.ServiceAddress(t, s.ns(), s.Name), s.Name, nil)
	}
	host, headers := route.Hostnames[0], map[string]string{}
	if len(tenant.Hostnames) > 0 {
		host = tenant.Hostnames[0]
	} else if tenant.Name != "" {
		headers[route.TenantHeader] = tenant.Name
	}
	if route.Kind == v1alpha1.GRPCRoute {
		return grpcClient(t, host, headers)
	}
	return httpClient(kube.GatewayAddress, host, headers)
}

func httpClient(address, host string, headers map[string]string) func() (answer, error) {
	client := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	return func() (answer, error) {
		body, err := lab.GetAs(client, "http://"+address, host, headers)
		return parseAnswer(body), err
	}
}

// grpcClient keeps one connection to the Gateway.
func grpcClient(t *testing.T, host string, headers map[string]string) func() (answer, error) {
	conn, err := grpc.NewClient("passthrough:///"+kube.GatewayAddress, grpc.WithAuthority(host),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry(), grpc.WithNoProxy())
	lab.Check(t, err)
	t.Cleanup(func() { lab.Check(t, conn.Close()) })
	return func() (answer, error) {
		ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(context.Background(), metadata.New(headers)), requestTimeout)
		defer cancel()
		var header metadata.MD
		_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&header))
		return parseAnswer(strings.Join(header.Get("answer"), "")), err
	}
}
