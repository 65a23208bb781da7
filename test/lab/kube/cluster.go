// Package kube runs a real Kubernetes cluster inside the lab: etcd, the API
// server, the scheduler, the controller manager, kube-proxy, CoreDNS, and for
// each node a kubelet and a containerd. "make e2e" fetches them.
package kube

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
)

// All addresses are in the lab's own network. Node N is 10.0.0.1N, and its
// Pods are in 10.244.N.0/24.
const (
	controlPlaneIP = "10.0.0.1"
	dnsIP          = "10.0.0.2"
	serviceRange   = "10.96.0.0/16"
)

// Cluster is a running cluster. A lab has room for one.
type Cluster struct {
	// Client has every right.
	Client client.WithWatch
	Nodes  []*Node
	// Kubeconfig is the path of the administrator's.
	Kubeconfig string

	t            lab.T
	certs        string
	config       *rest.Config
	controlPlane []*lab.Daemon
	gateway      *lab.Daemon
	isKeptApart  bool
}

// Start starts a cluster whose nodes have the images in the archives, and
// waits until it can run Pods. In the VM it has few controllers, and nothing
// routes to Services.
func Start(t lab.T, nodes int, archives ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, certs: lab.TempDir(t)}
	c.Kubeconfig = c.kubeconfig("admin")
	tokens := "admin,admin,admin,system:masters\n" + developer + "," + developer + "," + developer + "\n"
	network := fmt.Sprintf("address add %s/32 dev lo\naddress add %s/32 dev lo\nroute add %s dev lo src %[1]s\n",
		controlPlaneIP, dnsIP, serviceRange)
	for i := 1; i <= nodes; i++ {
		tokens += fmt.Sprintf("node%d,system:node:node%[1]d,node%[1]d,system:nodes\n", i)
		network += fmt.Sprintf("address add %s/32 dev lo\n", nodeIP(i))
	}
	for line := range strings.Lines(network) {
		lab.Output(t, exec.Command("ip", strings.Fields(line)...))
	}

	key := signingKey(t)
	apiserver := c.startAPIServer(key, lab.File(t, tokens))
	for i := 1; i <= nodes; i++ {
		c.Nodes = append(c.Nodes, newNode(t, i, archives))
	}
	apiserver.Await("the API server is ready", func() error { return c.Command("kubectl", "get", "--raw", "/readyz").Run() })
	c.connect()
	c.startControllers(key)
	for _, node := range c.Nodes {
		node.startKubelet("--kubeconfig", c.kubeconfig(node.Name))
	}
	for _, node := range c.Nodes {
		c.AwaitNode(t, node)
	}
	if !lab.InVM() {
		c.startServices()
	}
	t.Cleanup(func() { c.ReportIfFailed(t) })
	return c
}

func (c *Cluster) kubeconfig(token string) string {
	return lab.File(c.t, fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: "https://%s:6443", certificate-authority: %s/apiserver.crt}}]
users: [{name: lab, user: {token: %s}}]
`, controlPlaneIP, c.certs, token))
}

// developer is a user who has no rights of their own.
const developer = "developer"

// EditorOf returns the kubeconfig of a user who has the built-in role edit in a namespace.
func (c *Cluster) EditorOf(t lab.T, namespace string) string {
	t.Helper()
	c.Kubectl(t, "create", "rolebinding", developer, "--clusterrole=edit", "--user="+developer, "--namespace", namespace)
	kubeconfig := c.kubeconfig(developer)
	c.Kubectl(t, "config", "set-context", "--current", "--namespace", namespace, "--kubeconfig", kubeconfig)
	return kubeconfig
}

func signingKey(t lab.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	lab.Check(t, err)
	return lab.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
}

func (c *Cluster) startInControlPlane(command ...string) *lab.Daemon {
	daemon := lab.StartDaemon(c.t, command...)
	c.controlPlane = append(c.controlPlane, daemon)
	return daemon
}

func (c *Cluster) startAPIServer(key, tokens string) *lab.Daemon {
	// The lab's /run is in memory, where etcd's many syncs are free.
	c.startInControlPlane("etcd", "--data-dir=/run/etcd")
	return c.startInControlPlane("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+c.certs,
		"--advertise-address="+controlPlaneIP, "--service-cluster-ip-range="+serviceRange, "--allow-privileged",
		"--token-auth-file="+tokens, "--authorization-mode=Node,RBAC", "--kubelet-preferred-address-types=InternalIP",
		"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key)
}

func (c *Cluster) connect() {
	ctrllog.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	lab.Check(c.t, err)
	config.QPS, c.config = -1, config
	scheme := runtime.NewScheme()
	lab.Check(c.t, errors.Join(clientscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	c.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	lab.Check(c.t, err)
}

func (c *Cluster) startControllers(key string) {
	common := []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	c.startInControlPlane(append([]string{"kube-scheduler"}, common...)...)
	controllers := "*"
	if lab.InVM() {
		controllers = "serviceaccount,root-ca-cert-publisher,nodelifecycle,endpointslice"
	}
	c.startInControlPlane(append([]string{
		"kube-controller-manager", "--controllers=" + controllers,
		"--service-account-private-key-file=" + key, "--root-ca-file=" + c.certs + "/apiserver.crt",
		"--flex-volume-plugin-dir=" + lab.TempDir(c.t), "--kube-api-qps=200", "--kube-api-burst=400",
	}, common...)...)
}

// startServices starts one kube-proxy for all nodes, which share a network.
func (c *Cluster) startServices() {
	// With these zeros it changes no setting of the kernel.
	lab.StartDaemon(c.t, "kube-proxy", "--kubeconfig="+c.Kubeconfig, "--hostname-override="+c.Nodes[0].Name, "--proxy-mode=nftables",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0", "--oom-score-adj=0")
	lab.StartDaemon(c.t, "coredns", "-conf", lab.File(c.t, fmt.Sprintf(`cluster.local {
	bind %s
	kubernetes cluster.local {
		kubeconfig %s lab
		noendpoints
	}
}`, dnsIP, c.Kubeconfig)))
}

// AwaitNode waits until a node takes Pods.
func (c *Cluster) AwaitNode(t lab.T, node *Node) {
	t.Helper()
	Await(t, c, "", node.Name, "takes Pods", func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 })
}

// Command returns a run of kubectl, helm or a shell, as the administrator, in
// the repository.
func (c *Cluster) Command(name string, args ...string) *exec.Cmd {
	if c.isKeptApart {
		name, args = "chrt", append([]string{"--idle", "0", name}, args...)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = lab.Source(".")
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig, "HOME="+c.certs, "NO_PROXY=*")
	return cmd
}

// Kubectl runs kubectl, which must succeed, and returns its standard output.
func (c *Cluster) Kubectl(t lab.T, args ...string) string {
	t.Helper()
	return lab.Output(t, c.Command("kubectl", args...))
}

// Apply applies manifests to a namespace.
func (c *Cluster) Apply(t lab.T, namespace, manifests string) {
	t.Helper()
	cmd := c.Command("kubectl", "apply", "--namespace", namespace, "-f", "-")
	cmd.Stdin = strings.NewReader(manifests)
	lab.Output(t, cmd)
}

// ReportIfFailed logs the state of the cluster if the test has failed.
func (c *Cluster) ReportIfFailed(t lab.T) {
	if !t.Failed() {
		return
	}
	for _, command := range []string{
		"kubectl get polypodsets --all-namespaces -o wide",
		"kubectl get polypods --all-namespaces -o wide",
		"kubectl get pods --all-namespaces -o wide",
		"kubectl events --all-namespaces --types=Warning",
		"kubectl logs --namespace polypod-system --selector app.kubernetes.io/name=polypod --all-containers --tail 12",
	} {
		out, _ := c.Command("sh", "-c", command).CombinedOutput() // what it printed says if it failed
		t.Logf("%s:\n%s", command, lab.Tail(string(out), 60))
	}
}
