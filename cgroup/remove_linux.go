package cgroup

import "github.com/opencontainers/cgroups"

// removeDir removes a cgroup's directory, and those beneath it, if it is there.
func removeDir(dir string) error { return cgroups.RemovePath(dir) }
