package cgroup

import (
	"strconv"
	"time"
)

// period is the CPU period of every quota that the package writes, in microseconds.
const period = 100_000

// CPU is what a cgroup and its descendants have counted since it was made.
type CPU struct {
	Used time.Duration
	// Throttling is nil until it has run under a quota.
	Throttling *Throttling
	// Pressure is how long some of its processes have waited for a CPU. It is
	// nil on v1, and on a kernel without pressure stall information.
	Pressure *time.Duration
}

// Throttling is what a cgroup's own quota has cost it.
type Throttling struct {
	// Periods are those in which it ran, and ThrottledPeriods those in which it
	// used up its quota.
	Periods, ThrottledPeriods int64
	Time                      time.Duration
}

// CPUTime reads only CPU.Used, which is cheaper.
func (f *FS) CPUTime(group string) (time.Duration, error) {
	if !f.v2 {
		nanoseconds, err := f.number(group, "cpuacct.usage")
		return time.Duration(nanoseconds), err
	}
	microseconds, err := f.keyed(group, "cpu.stat", "usage_usec")
	return time.Duration(microseconds) * time.Microsecond, err
}

// SetQuota writes a CPU quota straight to a cgroup, whose period on v1 must be
// the usual 100 ms. Neither the runtime nor systemd learns of it, and either
// puts its own value back when it next updates the cgroup.
func (f *FS) SetQuota(group string, milliCPU int64) error {
	quota := strconv.FormatInt(milliCPU*period/1000, 10)
	if f.v2 {
		quota += " " + strconv.Itoa(period)
	}
	return f.write(group, f.pick("cpu.cfs_quota_us", "cpu.max"), quota)
}
