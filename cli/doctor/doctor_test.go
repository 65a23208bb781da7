package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/cri"
)

func hostWith(t *testing.T, files map[string]string) string {
	tree, root := fstest.MapFS{}, t.TempDir()
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestValidator(t *testing.T) {
	const (
		config = "etc/containerd/config.toml"
		table  = "[plugins.\"io.containerd.nri.v1.nri\".default_validator]\n"
	)
	for name, test := range map[string]struct {
		files  map[string]string
		level  Level
		detail string
	}{
		"on":            {map[string]string{config: table + "enable = true"}, OK, "on"},
		"not mentioned": {map[string]string{config: "version = 3"}, Warn, "off in /" + config},
		"no file":       {nil, Warn, "unknown"},
		"broken file":   {map[string]string{config: "["}, Warn, "unknown"},
		"imported": {map[string]string{
			config:                           `imports = ["conf.d/*.toml"]`,
			"etc/containerd/conf.d/nri.toml": table + "enable = true",
		}, OK, "on"},
		"overridden": {map[string]string{
			config:   "imports = ['/a.toml']\n" + table + "enable = true",
			"a.toml": table + "enable = false",
		}, Warn, "off"},
		"import loop": {map[string]string{config: `imports = ["config.toml"]`}, Warn, "off"},
		"k3s":         {map[string]string{config: table + "enable = true", configs[0]: ""}, Warn, "off in /var/lib/rancher/k3s"},
	} {
		var r Report
		r.checkValidator(Node{HostRoot: hostWith(t, test.files)}, cri.Info{Name: "containerd", Version: "v2.2.0"})
		if len(r.Findings) != 1 || r.Findings[0].Level != test.level || !strings.HasPrefix(r.Findings[0].Detail, test.detail) {
			t.Errorf("%s: got %+v, want %s: %s", name, r.Findings, test.level, test.detail)
		}
	}
}

func TestContainerdThatHasNoValidator(t *testing.T) {
	root := hostWith(t,
		map[string]string{"etc/containerd/config.toml": "[plugins.\"io.containerd.nri.v1.nri\".default_validator]\nenable = true"})
	for version, want := range map[string]Level{
		"1.7.24~ds1": Warn, "v2.0.5": Warn, "v2.1.4-k3s1": Warn, "2.2.0+unknown": OK, "v2.10.0": OK, "v3.0.0-rc.1": OK,
	} {
		var r Report
		if r.checkValidator(Node{HostRoot: root}, cri.Info{Name: "containerd", Version: version}); r.Findings[0].Level != want {
			t.Errorf("%s: got %+v", version, r.Findings)
		}
	}
}

func TestEveryFaultHasARemedy(t *testing.T) {
	root := hostWith(t, map[string]string{"var/lib/kubelet/cpu_manager_state": `{"policyName": "static"}`})
	agent, err := client.New(filepath.Join(root, "agent.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()

	report := Examine(t.Context(), Node{HostRoot: root, CgroupRoot: root, Agent: agent})
	levels := map[string]Level{}
	for _, f := range report.Findings {
		if levels[f.Check] = f.Level; (f.Level == OK) != (f.Remedy == "") {
			t.Errorf("got %+v", f)
		}
	}
	if report.OK || levels["cgroups"] != Fail || levels["runtime"] != Fail || levels["kubelet"] != Warn || levels["agent"] != Warn {
		t.Errorf("got %+v", report)
	}
}

func TestWhatAMemberCannotHave(t *testing.T) {
	const (
		off      = "cpuCFSQuota: false"
		runtimes = `[plugins."io.containerd.cri.v1.runtime".containerd.runtimes]
runc.runtime_type = "io.containerd.runc.v2"
nvidia.runtime_type = "io.containerd.runc.v2"
`
	)
	kubelet := func(args ...string) string {
		return strings.Join(append([]string{"/usr/bin/kubelet", "--v", "2"}, args...), "\x00") + "\x00"
	}
	pods := func(names ...string) map[string]string {
		logs := map[string]string{}
		for _, name := range names {
			logs["var/log/pods/prod_"+name+"_1/log"] = ""
		}
		return logs
	}
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"a plain node": {map[string]string{
			"var/lib/kubelet/config.yaml": "kind: KubeletConfiguration",
			"etc/containerd/config.toml":  runtimes, "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "0\n",
		}, ""},
		"no quota":  {map[string]string{"var/lib/kubelet/config.yaml": off}, "fail kubelet cpuCFSQuota"},
		"by a flag": {map[string]string{"proc/7/cmdline": kubelet("--cpu-cfs-quota=false")}, "fail kubelet cpuCFSQuota"},
		"in a file of its own": {map[string]string{
			"proc/7/cmdline": kubelet("--config", "/etc/k.json"),
			"etc/k.json":     `{"cpuCFSQuota": false}`,
		}, "fail kubelet cpuCFSQuota"},
		"in a drop-in": {
			map[string]string{"proc/7/cmdline": kubelet("--config-dir=/etc/k.d"), "etc/k.d/10.conf": off},
			"fail kubelet cpuCFSQuota",
		},
		"which a flag overrules": {map[string]string{"proc/7/cmdline": kubelet("--cpu-cfs-quota"), "var/lib/kubelet/config.yaml": off}, ""},
		"sandboxes": {map[string]string{"etc/containerd/config.toml": runtimes +
			`kata.runtime_type = "io.containerd.kata.v2"`}, "warn sandboxes a member would be outside its budget under the handlers kata;"},
		"huge pages":         {map[string]string{"sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "512\n"}, "warn hugepages"},
		"SPIRE":              {map[string]string{"run/spire/sockets/agent.sock": ""}, "warn spire"},
		"Tetragon":           {pods("tetragon-x7k2p"), "warn tetragon"},
		"its operator alone": {pods("tetragon-operator-5d8f7b6c9-x7k2p"), ""},
		"a cost tool":        {pods("opencost-5d8f7b6c9-x7k2p"), "warn cost"},
		"an anchor":          {pods("shop-anchor-x7k2p", "shop-blue-x7k2p"), "ok pods 2 of at most 110, with 1 anchor"},
		"no room for its release": {map[string]string{
			"var/log/pods/prod_shop-anchor-x7k2p_1/log": "", "proc/7/cmdline": kubelet("--max-pods=1"),
		}, "warn pods 1 of at most 1"},
	} {
		var r Report
		node := Node{HostRoot: hostWith(t, test.files)}
		for _, check := range []func(Node){
			r.checkCPUQuota, r.checkSandboxes, r.checkHugePages, r.checkSPIRE, r.checkMisledTools, r.checkPodLimit,
		} {
			check(node)
		}
		var got string
		for _, f := range r.Findings {
			got += string(f.Level) + " " + f.Check + " " + f.Detail + "; " + f.Remedy
		}
		if !strings.HasPrefix(got, test.want) || len(r.Findings) != min(1, len(test.want)) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
