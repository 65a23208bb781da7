package ledger

import (
	"cmp"

	"github.com/polypod/polypod/agent/internal/store"
	"github.com/polypod/polypod/costmodel"
)

// This file spares a version that is about to be stopped. It may be in the middle of a job, or still
// have connections, so a shrink could only slow it down or kill it. Its room is free once it exits.

// LastSizes returns the sizes that versions are to keep when next takes the place of the ledger's
// record. mayRun reports whether a version may still have a container.
func (l *Ledger) LastSizes(next *store.Record, mayRun func(version string) bool) map[string]store.Size {
	sizes, latest := map[string]store.Size{}, cmp.Or(next.Requested.Spec, next.Spec.Spec)
	for _, a := range l.Accounts {
		if Version(latest, a.Name).GetRetiring() && Users(next, a.Name) == 0 {
			sizes[a.Name] = store.Size(a.Desired)
			if len(a.Instances) == 1 { // under Restart it may await a replacement, which is of no use now
				sizes[a.Name] = store.Size(Target(l.record, a.Instances[0]))
			}
		}
	}
	for name, size := range l.record.LastSizes {
		if Version(latest, name) == nil && Users(next, name) == 0 && mayRun(name) {
			sizes[name] = size
		}
	}
	return sizes
}

// RetiredCPU returns the CPU limit of a stray whose version has retired and left the spec. It is 0 for any other container.
func (l *Ledger) RetiredCPU(c *Container) int64 {
	if l.Account(c.Version) != nil {
		return 0
	}
	return LimitsFor(costmodel.Resources(l.record.LastSizes[c.Version])).MilliCPU
}
