package agenttest

import (
	"maps"
	"slices"
	"sync"

	"github.com/polypod/polypod/agent/internal/store"
)

// disk is the state file. The engine never changes a record that it has saved.
type disk struct {
	mu      sync.Mutex
	records map[[2]string]*store.Record
	closed  map[[3]string]*store.Step
}

func (d *disk) Load() ([]*store.Record, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.records)), nil
}

func (d *disk) Save(r *store.Record, closed *store.Step) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.records == nil {
		d.records, d.closed = map[[2]string]*store.Record{}, map[[3]string]*store.Step{}
	}
	d.records[[2]string{r.Namespace, r.Name}] = r
	if closed != nil {
		d.closed[[3]string{r.Namespace, r.Name, closed.ID}] = closed
	}
	return nil
}

func (d *disk) Remove(namespace, name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.records, [2]string{namespace, name})
	return nil
}

func (d *disk) ClosedStep(namespace, name, id string) (*store.Step, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.closed[[3]string{namespace, name, id}], nil
}
