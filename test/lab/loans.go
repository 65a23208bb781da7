package lab

import "time"

// ThrottledPeriods counts the periods of 100 ms in which a cgroup has used up its CPU quota.
func ThrottledPeriods(t T, group string) int64 {
	t.Helper()
	periods, err := ReadNumber(CgroupFile(group, "cpu.stat", "cpu.stat"), "nr_throttled")
	Check(t, err)
	return periods
}

// WantBorrowed checks that work which takes some CPU time was not held to a size. It judges by
// the throttled periods, which a busy machine can only make fewer, and not by the elapsed time.
func WantBorrowed(t T, cpu time.Duration, sizeMilliCPU, throttled int64) {
	t.Helper()
	unaided := 10 * cpu.Milliseconds() / sizeMilliCPU
	t.Logf("throttled in %d periods; at %dm it would be %d", throttled, sizeMilliCPU, unaided)
	if throttled > unaided/2 {
		t.Fatalf("it was held to its size of %dm", sizeMilliCPU)
	}
}
