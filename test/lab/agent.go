package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	agentclient "github.com/polypod/polypod/api/client"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// Agent is a running polypod-agent.
type Agent struct {
	*Daemon
	API                       *agentclient.Client
	Socket, StateDir, Address string
	// Namespace is the one that Get and the CLI use.
	Namespace string

	t T
}

// StartAgent starts a standalone agent for r, and waits until it is ready.
func (r *Runtime) StartAgent(flags ...string) *Agent {
	r.t.Helper()
	dir := TempDir(r.t)
	a := DialAgent(r.t, dir+"/agent.sock")
	a.StateDir, a.Address = dir+"/state", Address()
	a.Daemon = StartDaemon(r.t, append([]string{
		Bin("polypod-agent"), "--standalone", "--socket", a.Socket, "--state-dir", a.StateDir, "--http-address", a.Address,
		"--runtime-socket", r.Socket, "--nri-socket", r.NRISocket,
	}, flags...)...)
	a.AwaitReady()
	return a
}

// DialAgent returns a client of an agent that something else runs. It has no Daemon.
func DialAgent(t T, socket string) *Agent {
	api, err := agentclient.New(socket)
	Check(t, err)
	t.Cleanup(func() { api.Close() })
	return &Agent{API: api, Socket: socket, Namespace: "default", t: t}
}

// Start starts the agent again after Stop, and waits until it is ready.
func (a *Agent) Start() {
	a.Daemon.Start()
	a.AwaitReady()
}

// AwaitReady waits for /readyz, and for the API to answer.
func (a *Agent) AwaitReady() {
	a.t.Helper()
	ctx := Context(a.t)
	a.Await("the agent is ready", func() error {
		if _, err := Get("http://" + a.Address + "/readyz"); err != nil {
			return err
		}
		_, err := a.API.List(ctx, &pb.ListRequest{})
		return err
	})
}

// Command returns a run of the CLI against the agent.
func (a *Agent) Command(args ...string) *exec.Cmd {
	if a.Namespace != "default" {
		args = append([]string{"--namespace", a.Namespace}, args...)
	}
	cmd := exec.Command(Bin("polypod"), args...)
	cmd.Env = append(os.Environ(), "POLYPOD_SOCKET="+a.Socket)
	return cmd
}

// CLI runs the CLI, which must succeed, and returns its standard output.
func (a *Agent) CLI(args ...string) string {
	a.t.Helper()
	return Output(a.t, a.Command(args...))
}

// Try runs the CLI, and returns all that it printed and its exit code.
func (a *Agent) Try(args ...string) (string, int) {
	a.t.Helper()
	cmd := a.Command(args...)
	out, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		Check(a.t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Apply applies a document.
func (a *Agent) Apply(document string) string {
	a.t.Helper()
	cmd := a.Command("apply", "-f", "-")
	cmd.Stdin = strings.NewReader(document)
	return Output(a.t, cmd)
}

// Get returns a PolyPod.
func (a *Agent) Get(name string) *pb.PolyPod {
	a.t.Helper()
	resp, err := a.API.Get(Context(a.t), &pb.GetRequest{Ref: &pb.Ref{Namespace: a.Namespace, Name: name}})
	Check(a.t, err)
	return resp.GetPolypod()
}

// AwaitCondition waits until a PolyPod's condition has a status, and returns it.
func (a *Agent) AwaitCondition(name, kind string, status bool) (found *pb.Condition) {
	a.t.Helper()
	Eventually(a.t, fmt.Sprintf("%s of %s is %v", kind, name, status), func() error {
		resp, err := a.API.Get(Context(a.t), &pb.GetRequest{Ref: &pb.Ref{Namespace: a.Namespace, Name: name}})
		if err != nil {
			return err
		}
		conditions := resp.GetPolypod().GetStatus().GetConditions()
		for _, found = range conditions {
			if found.GetType() == kind && found.GetStatus() == status {
				return nil
			}
		}
		return fmt.Errorf("its conditions are %v", conditions)
	})
	return found
}

// Metrics returns a scrape.
func (a *Agent) Metrics() string {
	a.t.Helper()
	text, err := Get("http://" + a.Address + "/metrics")
	Check(a.t, err)
	return text
}
