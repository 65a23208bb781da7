package apiserver

import (
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/polypod/polypod/test/lab"
)

// System is the namespace of the chart.
const System = "polypod-system"

func (s *Server) as(serviceAccount string, extra map[string][]string) *rest.Config {
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + System + ":" + serviceAccount, Extra: extra}
	return config
}

// AsClusterRole returns a configuration with the rights of the controller's cluster role.
func (s *Server) AsClusterRole() *rest.Config { return s.as("polypod-controller", nil) }

// AsNodeRole returns one with those of the node role, in a Pod on a node.
func (s *Server) AsNodeRole(node string) *rest.Config {
	return s.as("polypod-node", map[string][]string{"authentication.kubernetes.io/node-name": {node}})
}

// Kubeconfig writes a configuration to a file, and returns its path.
func Kubeconfig(t lab.T, config *rest.Config) string {
	path := filepath.Join(TempDir(t), "kubeconfig")
	lab.Check(t, clientcmd.WriteToFile(api.Config{
		CurrentContext: "test", Contexts: map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters: map[string]*api.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*api.AuthInfo{"test": {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
			Impersonate: config.Impersonate.UserName, ImpersonateUserExtra: config.Impersonate.Extra,
		}},
	}, path))
	return path
}
