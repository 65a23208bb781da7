package kube

import (
	"fmt"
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

// traefikKinds are Traefik's own. It reads none of them until it can list them all.
var traefikKinds = []string{
	"IngressRoute", "IngressRouteTCP", "IngressRouteUDP", "Middleware", "MiddlewareTCP",
	"ServersTransport", "ServersTransportTCP", "TLSOption", "TLSStore", "TraefikService",
}

// StartFullGateway is StartGateway for a Traefik that also serves Ingresses, and has its Middlewares for a route's filters.
func (c *Cluster) StartFullGateway(t lab.T) {
	t.Helper()
	var crds []string
	for _, kind := range traefikKinds {
		crds = append(crds, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %ss.traefik.io},
  spec: {group: traefik.io, scope: Namespaced, names: {plural: %[1]ss, kind: %s}, versions: [{name: v1alpha1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), kind))
	}
	c.Apply(t, "default", "---\n"+strings.Join(crds, "\n---\n"))
	c.StartGateway(t, "--providers.kubernetesingress=true", "--providers.kubernetescrd=true")
}

// StartGateway installs Gateway API's CRDs, at the version in go.mod, starts
// Traefik with any further flags, and waits until that has programmed the Gateway.
func (c *Cluster) StartGateway(t lab.T, flags ...string) {
	t.Helper()
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")
	list.Dir = lab.Source(".")
	crds := filepath.Join(strings.TrimSpace(lab.Output(t, list)), "config/crd/standard")
	timeout := "--timeout=" + lab.Patience.String()
	c.Kubectl(t, "apply", "--server-side", "-f", crds)
	c.Kubectl(t, "wait", "crd", "--all", "--for=condition=Established", timeout)
	c.Apply(t, "gateway", gateway)

	command := []string{
		lab.Bin("traefik"), "--providers.kubernetesgateway=true", "--entrypoints.web.address=" + GatewayAddress,
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.nocolor",
	}
	c.gateway = lab.NewDaemon(t, append(command, flags...)...)
	c.gateway.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "NO_PROXY=*"}
	c.gateway.Start()
	c.Kubectl(t, "wait", "gateway/public", "--namespace=gateway", "--for=condition=Programmed", timeout)
}
