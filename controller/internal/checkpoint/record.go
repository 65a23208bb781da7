package checkpoint

import (
	"encoding/json"
	"fmt"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
)

// Record is what a set must not lose besides its counts and its step. It is part of the
// set's checkpoint, and of each replica's spec.
type Record struct {
	Revisions map[string]Revision       `json:"revisions,omitempty"`
	Order     *Order                    `json:"order,omitempty"`
	Failed    []v1alpha1.FailedRevision `json:"failed,omitempty"`
}

// Revision has those fields of a v1alpha1.RevisionStatus, from before the Order.
type Revision struct {
	Number  int64            `json:"number"`
	Tenants map[string]int64 `json:"tenants,omitempty"`
}

// Order has those fields of a v1alpha1.SetOrder.
type Order struct {
	From      string           `json:"from,omitempty"`
	To        string           `json:"to"`
	Users     int64            `json:"users"`
	Tenants   map[string]int64 `json:"tenants,omitempty"`
	IsChecked bool             `json:"checked,omitempty"`
	Undo      bool             `json:"undo,omitempty"`
	// IsHandedBack is set once an external handover has moved the users of an undo back.
	IsHandedBack bool `json:"handedBack,omitempty"`
	// Had is the count of To from before the order.
	Had int64 `json:"had"`
}

func (r Record) String() string {
	text, _ := json.Marshal(r) // it has only strings and numbers
	return string(text)
}

// ParseRecord reads a replica's. Anyone who can edit that can spoil it, and it is then empty.
func ParseRecord(text string) Record {
	var r Record
	if json.Unmarshal([]byte(text), &r) != nil || r.checkTenants() != nil {
		return Record{}
	}
	return r
}

// checkTenants fails unless each tenant is in one place, and a step finds its own at its source.
func (r Record) checkTenants() error {
	isSound := func(tenant string, users int64) bool {
		return tenantName.MatchString(tenant) && users >= 0 && users <= costmodel.MaxUsers
	}
	seen := map[string]bool{}
	for _, revision := range r.Revisions {
		for tenant, users := range revision.Tenants {
			if !isSound(tenant, users) || users == 0 || seen[tenant] {
				return fmt.Errorf("its tenant %.80q is there twice, or has no valid name or weight", tenant)
			}
			seen[tenant] = true
		}
	}
	if r.Order == nil {
		return nil
	}
	for tenant, users := range r.Order.Tenants {
		if !isSound(tenant, users) || r.Order.From != "" && users != r.Revisions[r.Order.From].Tenants[tenant] {
			return fmt.Errorf("its step has the tenant %.80q, which is not at the source", tenant)
		}
	}
	return nil
}

// check also holds the tenants against some counts.
func (r Record) check(counts map[string]int64) error {
	if err := r.checkTenants(); err != nil {
		return err
	}
	unnamed := func(revision string) int64 { return counts[revision] - convert.Total(r.Revisions[revision].Tenants) }
	for name := range r.Revisions {
		if unnamed(name) < 0 {
			return fmt.Errorf("the tenants of %.80q have more users than it has", name)
		}
	}
	if o := r.Order; o != nil && (o.Users < convert.Total(o.Tenants) || o.Users-convert.Total(o.Tenants) > unnamed(o.From)) {
		return fmt.Errorf("its step of %d users does not suit its tenants", o.Users)
	}
	return nil
}
