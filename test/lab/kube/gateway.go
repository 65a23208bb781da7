package kube

import (
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/polypod/polypod/test/lab"
)

// GatewayAddress is where the Gateway "public", of the namespace "gateway",
// takes HTTP and gRPC without TLS. It allows the routes of every namespace.
const GatewayAddress = "127.0.0.1:8000"

const gateway = `
apiVersion: v1
kind: Namespace
metadata: {name: gateway}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public}
spec:
  gatewayClassName: traefik
  listeners:
  - name: web
    protocol: HTTP
    port: 8000
    allowedRoutes:
      namespaces: {from: All}
`

// StartGateway installs Gateway API's CRDs, at the version in go.mod, starts
// Traefik, and waits until that has programmed the Gateway.
func (c *Cluster) StartGateway(t lab.T) {
	t.Helper()
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")
	list.Dir = lab.Source(".")
	crds := filepath.Join(strings.TrimSpace(lab.Output(t, list)), "config/crd/standard")
	timeout := "--timeout=" + lab.Patience.String()
	c.Kubectl(t, "apply", "--server-side", "-f", crds)
	c.Kubectl(t, "wait", "crd", "--all", "--for=condition=Established", timeout)
	c.Apply(t, "gateway", gateway)

	traefik := lab.NewDaemon(t, lab.Bin("traefik"), "--providers.kubernetesgateway=true", "--entrypoints.web.address="+GatewayAddress,
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.nocolor")
	traefik.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "NO_PROXY=*"}
	traefik.Start()
	c.Kubectl(t, "wait", "gateway/public", "--namespace=gateway", "--for=condition=Programmed", timeout)
}
