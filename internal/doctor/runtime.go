package doctor

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/polypod/polypod/cri"
)

// configs are where containerd's configuration is, in the order of cri.FindSocket.
var configs = []string{
	"var/lib/rancher/k3s/agent/etc/containerd/config.toml",
	"var/lib/rancher/rke2/agent/etc/containerd/config.toml",
	"var/snap/microk8s/current/args/containerd.toml",
	"etc/containerd/config.toml",
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

func runtimeInfo(ctx context.Context, node Node) (info cri.Info, socket string, err error) {
	if socket = node.RuntimeSocket; socket == "" {
		if socket, err = cri.FindSocket(node.HostRoot); err != nil {
			return info, "", err
		}
	}
	client, err := cri.NewClient(socket)
	if err != nil {
		return info, "", err
	}
	defer client.Close()
	info, err = client.Info(ctx)
	return info, socket, err
}

func (r *Report) checkRuntime(ctx context.Context, node Node) {
	info, socket, err := runtimeInfo(ctx, node)
	if err != nil {
		r.add(Fail, "runtime", "start containerd with its CRI plugin on, or name its socket with --runtime-socket", "%v", err)
		return
	}
	r.add(OK, "runtime", "", "%s %s at %s", info.Name, info.Version, socket)

	switch {
	case !info.Systemd:
		r.add(OK, "driver", "", "cgroupfs")
	case isSocket("/run/dbus/system_bus_socket") || isSocket("/run/systemd/private"):
		r.add(OK, "driver", "", "systemd")
	default:
		r.add(Fail, "driver", "mount the node's /run/dbus at /run/dbus", "systemd, but its socket is not here")
	}

	const unplaced = "members will be sized and counted, but not placed in one cgroup"
	switch nri := cmp.Or(node.NRISocket, filepath.Join(node.HostRoot, cri.DefaultNRISocket)); {
	case info.Name == "cri-o":
		r.add(Warn, "nri", "use containerd 2 for placement", "CRI-O is untested; %s", unplaced)
	case !isSocket(nri):
		r.add(Warn, "nri", `use containerd 2, or on 1.7 set disable = false under [plugins."io.containerd.nri.v1.nri"]`, "no socket at %s; %s", nri, unplaced)
	default:
		r.add(OK, "nri", "", "at %s", nri)
		r.checkValidator(node)
	}
}

// checkValidator reads containerd's configuration: the runtime has no call
// that tells whether the validator is on.
func (r *Report) checkValidator(node Node) {
	const remedy = `on containerd 2.2 or later, set enable = true under [plugins."io.containerd.nri.v1.nri".default_validator], and restart it`
	i := slices.IndexFunc(configs, func(path string) bool {
		_, err := os.Stat(filepath.Join(node.HostRoot, path))
		return err == nil
	})
	if i < 0 {
		r.add(Warn, "validator", remedy, "unknown, since containerd's configuration was not found; if it is off, members start unplaced while the agent is down")
		return
	}
	var v validator
	switch err := v.read(node.HostRoot, "/"+configs[i], 0); {
	case err != nil:
		r.add(Warn, "validator", remedy, "unknown: %v", err)
	case !v.Enable:
		r.add(Warn, "validator", remedy, "off in /%s, so members start unplaced while the agent is down", configs[i])
	default:
		r.add(OK, "validator", "", "on, so members that require the plugin wait for the agent")
	}
}

type validator struct {
	Enable bool `toml:"enable"`
}

// read applies a configuration file, and then the files that it imports.
func (v *validator) read(root, path string, depth int) error {
	data, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		return err
	}
	var config struct {
		Imports []string `toml:"imports"`
		Plugins struct {
			NRI struct {
				Validator *validator `toml:"default_validator"`
			} `toml:"io.containerd.nri.v1.nri"`
		} `toml:"plugins"`
	}
	config.Plugins.NRI.Validator = v
	if err := toml.Unmarshal(data, &config); err != nil || depth > 4 {
		return err
	}
	for _, pattern := range config.Imports {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(path), pattern)
		}
		matches, _ := fs.Glob(os.DirFS(root), strings.TrimPrefix(pattern, "/")) // containerd would not have started on a bad one
		for _, match := range matches {
			if err := v.read(root, "/"+match, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
