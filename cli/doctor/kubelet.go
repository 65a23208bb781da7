package doctor

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/cri"
)

// This file looks at the kubelet, and at what it offers Pods.

// checkCPUManager reads its checkpoint, which names its policy.
func (r *Report) checkCPUManager(node Node) {
	var state struct {
		PolicyName string `json:"policyName"`
	}
	data, err := os.ReadFile(filepath.Join(node.HostRoot, "var/lib/kubelet/cpu_manager_state"))
	if err == nil && json.Unmarshal(data, &state) == nil && state.PolicyName == "static" {
		r.add(Warn, "kubelet", "give every anchor a fractional number of CPUs",
			"the static CPU manager takes the quota from an anchor with whole CPUs")
	}
}

// kubeletArguments returns none if no process is called kubelet, as under k3s.
func kubeletArguments(node Node) []string {
	proc, err := procfs.NewFS(filepath.Join(node.HostRoot, "proc"))
	if err != nil {
		return nil
	}
	all, _ := proc.AllProcs() // a kubelet that is not found is taken to have the usual file
	for _, process := range all {
		if args, _ := process.CmdLine(); len(args) > 0 && filepath.Base(args[0]) == "kubelet" {
			return args[1:]
		}
	}
	return nil
}

// kubeletConfig has nil for what is left at its default.
type kubeletConfig struct {
	CPUCFSQuota *bool `json:"cpuCFSQuota"`
	MaxPods     *int  `json:"maxPods"`
}

// readKubeletConfig goes by the kubelet's flags, then its drop-in files, and then its main one.
func readKubeletConfig(node Node) (config kubeletConfig) {
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	file, dir := flags.String("config", "/var/lib/kubelet/config.yaml", ""), flags.String("config-dir", "", "")
	quota, maxPods := flags.Bool("cpu-cfs-quota", true, ""), flags.Int("max-pods", 0, "")
	_ = flags.Parse(kubeletArguments(node)) // the kubelet has accepted them

	onNode := func(path string) string { return cri.Resolve(node.HostRoot, filepath.Join(node.HostRoot, path)) }
	files := []string{onNode(*file)}
	if *dir != "" {
		dropIns, _ := filepath.Glob(filepath.Join(onNode(*dir), "*.conf")) // only a malformed pattern fails
		files = append(files, dropIns...)
	}
	for _, file := range files {
		if data, err := os.ReadFile(file); err == nil {
			_ = yaml.Unmarshal(data, &config) // likewise
		}
	}
	if flags.Changed("cpu-cfs-quota") {
		config.CPUCFSQuota = quota
	}
	if flags.Changed("max-pods") {
		config.MaxPods = maxPods
	}
	return config
}

func (r *Report) checkCPUQuota(node Node) {
	if !*cmp.Or(readKubeletConfig(node).CPUCFSQuota, new(true)) {
		r.add(Fail, "kubelet", "set cpuCFSQuota: true, or keep PolyPod off this node with the chart's agent.nodeSelector",
			"cpuCFSQuota is off, so an anchor has no CPU limit, and no member starts beneath it")
	}
}

func (r *Report) checkHugePages(node Node) {
	pools, _ := filepath.Glob(filepath.Join(node.HostRoot, "sys/kernel/mm/hugepages/*/nr_hugepages")) // the pattern is well formed
	if slices.ContainsFunc(pools, func(pool string) bool {
		data, _ := os.ReadFile(pool) // one that cannot be read has none
		pages, _ := strconv.Atoi(strings.TrimSpace(string(data)))
		return pages > 0
	}) {
		r.add(Warn, "hugepages", "keep an application that needs them as a Deployment",
			"the node has huge pages, which a member's main container cannot use")
	}
}

func (r *Report) checkSPIRE(node Node) {
	for _, path := range []string{"/run/spire", "/var/lib/kubelet/plugins/csi.spiffe.io"} {
		if _, err := os.Stat(filepath.Join(node.HostRoot, path)); err == nil {
			r.add(Warn, "spire", "have a sidecar fetch a member's certificates",
				"%s is here, and SPIRE would take a member's main container for its anchor", path)
			return
		}
	}
}
