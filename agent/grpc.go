package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

const (
	maxRequestBytes = 1 << 20
	// drainTimeout is how long a shutdown waits for clients to take their answers.
	drainTimeout = 10 * time.Second
)

// listenPrivately listens on a unix socket that only its owner can connect to,
// replacing one that an earlier agent left behind.
func listenPrivately(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			return nil, fmt.Errorf("another agent is listening at %s; stop it first", path)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	// The file takes its mode from the socket, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		var chmodErr error
		err := c.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(err, chmodErr)
	}}
	return config.Listen(context.Background(), "unix", path)
}

func serveGRPC(ctx context.Context, socket net.Listener, agent pb.AgentServer, ready func() error) error {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes), grpc.UnaryInterceptor(reportBadInput), grpc.WaitForHandlers(true))
	pb.RegisterAgentServer(server, agent)
	reflection.Register(server)
	checks := &readiness{Server: health.NewServer(), ready: ready}
	healthpb.RegisterHealthServer(server, checks)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(socket) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	checks.Shutdown()
	defer time.AfterFunc(drainTimeout, server.Stop).Stop()
	server.GracefulStop()
	return nil
}

// readiness gives gRPC health checks the answer of /readyz.
type readiness struct {
	*health.Server
	ready func() error
}

func (r *readiness) update() {
	state := healthpb.HealthCheckResponse_SERVING
	if r.ready() != nil {
		state = healthpb.HealthCheckResponse_NOT_SERVING
	}
	r.SetServingStatus("", state)
	r.SetServingStatus(pb.Agent_ServiceDesc.ServiceName, state)
}

func (r *readiness) Check(ctx context.Context, req *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	r.update()
	return r.Server.Check(ctx, req)
}

func (r *readiness) List(ctx context.Context, req *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	r.update()
	return r.Server.List(ctx, req)
}

// Watch polls for as long as somebody watches, so that an idle agent need not wake.
func (r *readiness) Watch(req *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	r.update()
	go func() {
		for tick := time.Tick(time.Second); ; r.update() {
			select {
			case <-tick:
			case <-stream.Context().Done():
				return
			}
		}
	}()
	return r.Server.Watch(req, stream)
}
