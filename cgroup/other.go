//go:build !linux

package cgroup

import (
	"errors"
	"time"
)

// The CLI links this package on macOS, where the cgroup libraries do not build.

// CPU reads a cgroup's use of CPU, and its throttling.
func (f *FS) CPU(string) (CPU, error) { return CPU{}, errors.ErrUnsupported }

func (f *FS) memoryPressure(string) *time.Duration { return nil }

func removeDir(string) error { return errors.ErrUnsupported }
