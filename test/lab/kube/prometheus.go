package kube

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/util/cert"

	"github.com/polypod/polypod/test/lab"
)

// prometheusConfig scrapes the Pods behind every Service of a set, with the labels that a
// ServiceMonitor would give.
const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
- job_name: sets
  kubernetes_sd_configs: [{role: endpoints, kubeconfig_file: %q}]
  relabel_configs:
  - {source_labels: [__meta_kubernetes_service_label_polypod_io_set], regex: .+, action: keep}
  - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
  - {source_labels: [__meta_kubernetes_service_name], target_label: service}
`

// StartPrometheus starts one behind a proxy that wants TLS and a token. It puts the CA and
// the token in a Secret, and returns the chart's values that use them.
func (c *Cluster) StartPrometheus(t lab.T) (_ *lab.Daemon, values []string) {
	t.Helper()
	address, token := lab.Address(), rand.Text()
	prometheus := lab.NewDaemon(t, lab.Bin("prometheus"), "--web.listen-address="+address, "--storage.tsdb.path="+lab.TempDir(t),
		"--config.file="+lab.File(t, fmt.Sprintf(prometheusConfig, c.Kubeconfig)))
	prometheus.Env = []string{"NO_PROXY=*"}
	prometheus.Start()

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	chain, key, err := cert.GenerateSelfSignedCertKey(controlPlaneIP, nil, nil)
	lab.Check(t, err)
	certificate, err := tls.X509KeyPair(chain, key)
	lab.Check(t, err)
	lab.Check(t, server.Listener.Close())
	server.Listener, err = net.Listen("tcp", controlPlaneIP+":0")
	lab.Check(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)

	c.Kubectl(t, "create", "secret", "generic", "prometheus", "--namespace", c.Namespace(t, System), "--from-file=ca.crt="+lab.File(t, string(chain)), "--from-literal=token="+token)
	return prometheus, []string{"prometheus.url=" + server.URL, "prometheus.ca.secretName=prometheus", "prometheus.token.secretName=prometheus"}
}
