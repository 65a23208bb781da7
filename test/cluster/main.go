// Command cluster starts a private Kubernetes cluster with PolyPod, a Gateway and Prometheus,
// and runs a shell in it. When that ends, so does everything else.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

const welcome = `
The cluster is ready. Only this shell can reach it, and neither can reach the internet.

  kubectl, helm, polypod   talk to it, as its administrator
  load-image FILE          gives its nodes an image of yours, as "docker save" writes it
  fill-nodes               leaves its nodes no CPU and no memory to request
  http://%s    is the Gateway "public", in the namespace "gateway"
  http://%s    is Prometheus
  examples/                is a copy for you to edit

This shell is in a temporary directory, so name your own files by their full paths.
"exit" removes that directory and the cluster. The tutorial is %s.

`

// bashrc loads the completions, which need the package bash-completion.
const bashrc = `
PS1='(cluster) \W \$ '
if source /usr/share/bash-completion/bash_completion 2>/dev/null; then
	source <(kubectl completion bash)
	source <(polypod completion bash)
fi
`

func main() {
	if filepath.Base(os.Args[0]) != fillCommand {
		lab.InteractiveProgram("cluster", run)
	} else if err := fillNodes(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", fillCommand, err)
		os.Exit(1)
	}
}

func run(t lab.T) {
	fmt.Println("Starting Kubernetes with two nodes, in private namespaces...")
	c := kube.Start(t, 2, kube.Images())
	fmt.Println("Starting Prometheus and the Gateway, and installing PolyPod...")
	_, values := c.StartPrometheus(t)
	c.StartFullGateway(t)
	c.Install(t, values...)

	home := filepath.Join(lab.TempDir(t), "home")
	lab.Check(t, os.CopyFS(filepath.Join(home, "examples"), os.DirFS(lab.Source("examples"))))
	shell := c.Command("bash", "--rcfile", lab.File(t, bashrc))
	shell.Dir, shell.Env = home, append(shell.Env, "HOME="+home, "no_proxy=*", "MAKEFLAGS=")
	shell.Env = append(shell.Env, "PATH="+writeCommands(t, c)+":"+os.Getenv("PATH"))
	shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stderr
	isTerminal := term.IsTerminal(int(os.Stdin.Fd()))
	if isTerminal { // so that Ctrl-C reaches the shell, and not the cluster
		shell.SysProcAttr = &syscall.SysProcAttr{Foreground: true}
	}
	fmt.Printf(welcome, kube.GatewayAddress, kube.PrometheusAddress, lab.Source("docs/tutorial.md"))

	// A script's failure is the run's. What a person typed last is not.
	err := shell.Run()
	fmt.Println("Removing the cluster...")
	if shell.ProcessState == nil || !isTerminal && err != nil {
		t.Fatalf("the shell: %v", err)
	}
}
