package kube

import (
	"cmp"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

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

// ReleasedChart and ReleasedImage are those of the last release, which make has built.
const (
	ReleasedChart = ".cache/released/deploy/chart"
	ReleasedImage = "localhost/polypod:0.1.0"
)

// UpgradeImages returns the archives of both releases. Where they have the same tag, a node keeps the last release's image.
func UpgradeImages() []string {
	return []string{Images(), lab.Source(".cache/released/dist/images.tar")}
}

// Controllers returns the Pods of the cluster role.
func (c *Cluster) Controllers(t lab.T) []corev1.Pod {
	return c.Pods(t, System, map[string]string{"app.kubernetes.io/component": "controller"})
}

// Leader returns the one of them that leads.
func (c *Cluster) Leader(t lab.T) *corev1.Pod {
	t.Helper()
	lease := Await(t, c, System, "polypod-controller", "has a holder", func(l *coordinationv1.Lease) bool {
		return *cmp.Or(l.Spec.HolderIdentity, new("")) != ""
	})
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return Get[corev1.Pod](t, c, System, name)
}

// Install installs or upgrades the chart, and waits until its Pods are ready.
func (c *Cluster) Install(t lab.T, values ...string) {
	t.Helper()
	c.install(t, "deploy/chart", values...)
}

// InstallReleased is Install for the last release.
func (c *Cluster) InstallReleased(t lab.T, values ...string) {
	t.Helper()
	c.install(t, ReleasedChart, values...)
}

func (c *Cluster) install(t lab.T, chart string, values ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "polypod", chart, "--namespace", System, "--create-namespace"}
	args = append(args, "--wait", "--timeout", lab.Patience.String())
	for _, value := range values {
		args = append(args, "--set", value)
	}
	lab.Output(t, c.Command("helm", args...))
}
