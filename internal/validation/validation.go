// Package validation checks specs and requests, for the CLI, the agent and the
// controller alike.
package validation

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/units"
)

// The least base that the agent accepts. A runtime reads a limit of zero as
// "unchanged", and cannot start a container in much less memory than this.
const (
	MinMilliCPU    = 10
	MinMemoryBytes = 4 << 20
)

const (
	maxSharedFiles = 64
	pageBytes      = 4096
	// maxMilliCPU keeps a quota within what the kernel accepts.
	maxMilliCPU = 100_000_000
)

// FieldError is bad input. Field is a path in the PolyPod document, or the
// name of a request's field.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Invalid returns a FieldError.
func Invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

var (
	dnsLabel    = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	versionName = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)
)

// CheckName checks a namespace or the name of a PolyPod. Both become part of
// cgroup paths and unit names.
func CheckName(field, name string) error {
	if !dnsLabel.MatchString(name) {
		return Invalid(field, "%.80q is not a valid name; use 1 to 63 lower-case letters, digits and dashes, with no dash at either end", name)
	}
	return nil
}

// CheckVersion checks that spec has the named version.
func CheckVersion(field string, spec *pb.Spec, name string) error {
	var names []string
	for _, v := range spec.GetVersions() {
		names = append(names, v.GetName())
	}
	if !slices.Contains(names, name) {
		return Invalid(field, "unknown version %.80q; use one of: %s", name, strings.Join(names, ", "))
	}
	return nil
}

// CheckUsers checks one count.
func CheckUsers(field string, users int64) error {
	if users < 0 || users > costmodel.MaxUsers {
		return Invalid(field, "%d is out of range; give a count from 0 to %d", users, costmodel.MaxUsers)
	}
	return nil
}

// CheckCounts checks counts that stand in for a valid spec's own.
func CheckCounts(field string, spec *pb.Spec, counts convert.Counts) error {
	var total int64
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if err := CheckVersion(field, spec, name); err != nil {
			return err
		}
		if err := CheckUsers(field, counts[name]); err != nil {
			return err
		}
		total += counts[name]
	}
	if total > costmodel.MaxUsers {
		return Invalid(field, "%d users in all exceed the limit of %d; let one user stand for a larger unit", total, costmodel.MaxUsers)
	}
	if err := convert.ToCostModel(spec, counts).Validate(); err != nil {
		return Invalid(field, "%v; lower perUser or users", err)
	}
	return nil
}

// CheckSpec checks all that offline commands need of a spec.
func CheckSpec(spec *pb.Spec) error {
	if err := checkAmounts("spec.budget", spec.GetBudget()); err != nil {
		return err
	}
	budget, shared := convert.Resources(spec.GetBudget()), spec.GetSharedMemoryBytes()
	switch n := len(spec.GetVersions()); {
	case budget == costmodel.Resources{}:
		return Invalid("spec.budget", "is missing; give one, such as {cpu: 1750m, memory: 1Gi}")
	case shared < 0 || shared > 0 && shared >= budget.MemoryBytes:
		return Invalid("spec.sharedMemory", "%s is out of range; give 0 or more, and less than the budget's %s", units.Bytes(shared), units.Bytes(budget.MemoryBytes))
	case pb.Resize_name[int32(spec.GetResize())] == "":
		return Invalid("spec.resize", "unknown mode %d; use InPlace or Restart", spec.GetResize())
	case pb.CpuLending_name[int32(spec.GetCpuLending())] == "":
		return Invalid("spec.cpuLending", "unknown mode %d; use Never or Idle", spec.GetCpuLending())
	case n == 0 || n > costmodel.MaxVersions:
		return Invalid("spec.versions", "has %d versions; give 1 to %d", n, costmodel.MaxVersions)
	}
	if err := CheckUsers("spec.reserveStep", spec.GetReserveStep()); err != nil {
		return err
	}
	if err := checkGlobs(spec.GetSharedFiles()); err != nil {
		return err
	}
	for i := range spec.GetVersions() {
		if err := checkVersionSpec(spec, i); err != nil {
			return err
		}
	}
	return CheckCounts("spec.versions", spec, convert.DesiredCounts(spec))
}

func checkVersionSpec(spec *pb.Spec, i int) error {
	v, field := spec.GetVersions()[i], fmt.Sprintf("spec.versions[%d]", i)
	if !versionName.MatchString(v.GetName()) {
		return Invalid(field+".name", "%.80q is not a valid label value; use 1 to 63 letters, digits and \"-_.\", with a letter or digit at each end", v.GetName())
	}
	if slices.ContainsFunc(spec.GetVersions()[:i], func(o *pb.VersionSpec) bool { return o.GetName() == v.GetName() }) {
		return Invalid(field+".name", "%q is taken by an earlier version; give each its own name", v.GetName())
	}
	if err := checkAmounts(field+".base", v.GetBase()); err != nil {
		return err
	}
	if err := checkAmounts(field+".perUser", v.GetPerUser()); err != nil {
		return err
	}
	if v.GetPerUser() == nil {
		return Invalid(field+".perUser", "is missing; give what one user needs, such as {cpu: 90m, memory: 24Mi}")
	}
	cost := convert.Resources(v.GetBase()).Plus(convert.Resources(v.GetPerUser()))
	for _, r := range []costmodel.Resource{costmodel.CPU, costmodel.Memory} {
		if cost.Of(r) > 0 && convert.Resources(spec.GetBudget()).Of(r) == 0 {
			return Invalid("spec.budget."+r.String(), "is missing or 0, but version %q needs %s; give an amount", v.GetName(), r)
		}
	}
	return CheckUsers(field+".users", v.GetUsers())
}

func checkAmounts(field string, amounts *pb.Resources) error {
	for _, r := range []costmodel.Resource{costmodel.CPU, costmodel.Memory} {
		if n := convert.Resources(amounts).Of(r); n < 0 || n > costmodel.MaxAmount {
			return Invalid(field+"."+r.String(), "%s is out of range; give 0 to %s", units.Amount(r, n), units.Amount(r, costmodel.MaxAmount))
		}
	}
	return nil
}

func checkGlobs(globs []string) error {
	if len(globs) > maxSharedFiles {
		return Invalid("spec.sharedFiles", "has %d globs; give %d at most", len(globs), maxSharedFiles)
	}
	for i, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil || !path.IsAbs(glob) || path.Clean(glob) != glob || glob == "/" || len(glob) > 1024 {
			return Invalid(fmt.Sprintf("spec.sharedFiles[%d]", i), "%.80q is not a valid glob; give an absolute path without \"..\", such as /usr/lib/*.so", glob)
		}
	}
	return nil
}

// CheckMemoryUnits finds an amount of memory below one page, which has most
// likely lost its unit. The formulas hold for it, so it is no fault offline.
func CheckMemoryUnits(spec *pb.Spec) error {
	check := func(field string, bytes int64) error {
		if bytes > 0 && bytes < pageBytes {
			return Invalid(field, "%d bytes is less than a page; did you mean %[1]dMi?", bytes)
		}
		return nil
	}
	err := cmp.Or(check("spec.budget.memory", spec.GetBudget().GetMemoryBytes()), check("spec.sharedMemory", spec.GetSharedMemoryBytes()))
	for i, v := range spec.GetVersions() {
		field := fmt.Sprintf("spec.versions[%d]", i)
		err = cmp.Or(err, check(field+".base.memory", v.GetBase().GetMemoryBytes()), check(field+".perUser.memory", v.GetPerUser().GetMemoryBytes()))
	}
	return err
}

// CheckRunnable checks all that the agent needs of a spec.
func CheckRunnable(spec *pb.Spec) error {
	if err := cmp.Or(CheckSpec(spec), CheckMemoryUnits(spec)); err != nil {
		return err
	}
	if cpu := spec.GetBudget().GetMilliCpu(); cpu > maxMilliCPU {
		return Invalid("spec.budget.cpu", "%d cores is more than a cgroup can hold; for millicores, add the suffix m", cpu/1000)
	}
	for i, v := range spec.GetVersions() {
		field := fmt.Sprintf("spec.versions[%d].base", i)
		if v.GetBase().GetMilliCpu() < MinMilliCPU {
			return Invalid(field+".cpu", "the agent needs %s or more; give what the version needs to start and idle", units.CPU(MinMilliCPU))
		}
		if v.GetBase().GetMemoryBytes() < MinMemoryBytes {
			return Invalid(field+".memory", "the agent needs %s or more; give what the version needs to start and idle", units.Bytes(MinMemoryBytes))
		}
	}
	return nil
}
