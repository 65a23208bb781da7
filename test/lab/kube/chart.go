package kube

import (
	"github.com/polypod/polypod/test/lab"
)

// System is the namespace of the chart's release.
const System = "polypod-system"

// Images returns the archive that "make image" writes.
func Images() string {
	if lab.InVM() {
		return lab.Bin("images.tar")
	}
	return lab.Source("dist/images.tar")
}

// Install installs or upgrades the chart, and waits until its Pods are ready.
func (c *Cluster) Install(t lab.T, values ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "polypod", "deploy/chart", "--namespace", System, "--create-namespace", "--wait", "--timeout", lab.Patience.String()}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	lab.Output(t, c.Command("helm", args...))
}
