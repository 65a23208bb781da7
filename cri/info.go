package cri

import (
	"context"
	"fmt"
	"strings"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Info describes a runtime.
type Info struct {
	// Name is "containerd" or "cri-o".
	Name, Version string
	// Systemd is set if it uses the systemd cgroup driver.
	Systemd bool
}

// Info asks the runtime about itself.
func (c *Client) Info(ctx context.Context) (Info, error) {
	version, err := c.runtime.Version(ctx, &runtimeapi.VersionRequest{})
	if err != nil {
		return Info{}, fmt.Errorf("ask the runtime's version: %w", err)
	}
	info := Info{Name: version.GetRuntimeName(), Version: version.GetRuntimeVersion()}
	if config, err := c.runtime.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{}); err == nil {
		info.Systemd = config.GetLinux().GetCgroupDriver() == runtimeapi.CgroupDriver_SYSTEMD
		return info, nil
	}
	// Before 2.0, containerd tells only in a dump of its configuration.
	state, err := c.runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return Info{}, fmt.Errorf("ask the runtime's status: %w", err)
	}
	info.Systemd = strings.Contains(state.GetInfo()["config"], `"SystemdCgroup":true`)
	return info, nil
}
