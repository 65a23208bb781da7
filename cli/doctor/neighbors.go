package doctor

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/polypod/polypod/internal/units"
)

// This file looks at the node's other Pods, for where a set is worse off than a Deployment.

// podsOn returns the names of a node's Pods. The kubelet keeps a directory NAMESPACE_NAME_UID for the logs of each.
func podsOn(node Node) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(node.HostRoot, "var/log/pods")) // a node that has no kubelet has none
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "_"); len(parts) == 3 {
			names = append(names, parts[1])
		}
	}
	return names
}

// misledTools take a Pod's cgroup for all that the Pod runs.
var misledTools = []struct {
	check          string
	pod            *regexp.Regexp
	detail, remedy string
}{
	{
		"tetragon", regexp.MustCompile(`(^|-)tetragon-\w{5}$`),
		"Tetragon's policies for a namespace or a Pod skip a member's main container", "turn on Tetragon's runtime hooks",
	},
	{
		"cost", regexp.MustCompile(`opencost|kubecost`),
		"it charges a replica for its anchor's request, and again for what its members use",
		"count only the Pods that have the label polypod.io/role=anchor",
	},
}

func (r *Report) checkMisledTools(node Node) {
	pods := podsOn(node)
	for _, tool := range misledTools {
		if i := slices.IndexFunc(pods, tool.pod.MatchString); i >= 0 {
			r.add(Warn, tool.check, tool.remedy, "the Pod %s is here, and %s", pods[i], tool.detail)
		}
	}
}

var anchorName = regexp.MustCompile(`-anchor-\w{5}$`)

// checkPodLimit warns if the node could not take another member for each of its anchors, as their releases would need.
func (r *Report) checkPodLimit(node Node) {
	pods := podsOn(node)
	anchors := len(slices.DeleteFunc(slices.Clone(pods), func(name string) bool { return !anchorName.MatchString(name) }))
	if anchors == 0 {
		return
	}
	const defaultMaxPods = 110
	most, level, remedy := *cmp.Or(readKubeletConfig(node).MaxPods, new(defaultMaxPods)), OK, ""
	if len(pods)+anchors > most {
		level, remedy = Warn, "raise the kubelet's maxPods and the node's range of addresses, or add a node; a release needs one Pod more"
	}
	r.add(level, "pods", remedy, "%d of at most %d, with %s, as each replica takes a second Pod and a second address",
		len(pods), most, units.Count(int64(anchors), "anchor"))
}
