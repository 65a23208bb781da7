package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/polypod/polypod/api/client"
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
		"imported":      {map[string]string{config: `imports = ["conf.d/*.toml"]`, "etc/containerd/conf.d/nri.toml": table + "enable = true"}, OK, "on"},
		"overridden":    {map[string]string{config: "imports = ['/a.toml']\n" + table + "enable = true", "a.toml": table + "enable = false"}, Warn, "off"},
		"import loop":   {map[string]string{config: `imports = ["config.toml"]`}, Warn, "off"},
		"k3s":           {map[string]string{config: table + "enable = true", configs[0]: ""}, Warn, "off in /var/lib/rancher/k3s"},
	} {
		var r Report
		r.checkValidator(Node{HostRoot: hostWith(t, test.files)})
		if len(r.Findings) != 1 || r.Findings[0].Level != test.level || !strings.HasPrefix(r.Findings[0].Detail, test.detail) {
			t.Errorf("%s: got %+v, want %s: %s", name, r.Findings, test.level, test.detail)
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
