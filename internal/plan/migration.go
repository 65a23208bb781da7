package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/polypod/polypod/costmodel"
)

// migration is some who are to move from one version to another.
type migration struct {
	from, to string
	unnamed  int64
	tenants  []tenant
}

type tenant struct {
	name  string
	users int64
}

func (m migration) users() int64 {
	users := m.unnamed
	for _, t := range m.tenants {
		users += t.users
	}
	return users
}

// weights returns those of its tenants by name, or nil if it has none.
func (m migration) weights() map[string]int64 {
	if len(m.tenants) == 0 {
		return nil
	}
	weights := map[string]int64{}
	for _, t := range m.tenants {
		weights[t.name] = t.users
	}
	return weights
}

// without returns what is left after a part of it has moved.
func (m migration) without(part migration) migration {
	gone := part.weights()
	m.unnamed -= part.unnamed
	m.tenants = slices.DeleteFunc(slices.Clone(m.tenants), func(t tenant) bool { return gone[t.name] > 0 })
	return m
}

// lots returns them lightest first.
func (m migration) lots() (lots []lot) {
	counts := map[int64]int64{1: m.unnamed}
	for _, t := range m.tenants {
		counts[t.users]++
	}
	for _, users := range slices.Sorted(maps.Keys(counts)) {
		if counts[users] > 0 {
			lots = append(lots, lot{users, counts[users]})
		}
	}
	return lots
}

// heavierFirst orders tenants of one weight by name.
func heavierFirst(a, b tenant) int {
	if a.users != b.users {
		return cmp.Compare(b.users, a.users)
	}
	return cmp.Compare(a.name, b.name)
}

// heaviest returns the first of its tenants that weigh no more than some users.
func (m migration) heaviest(users int64) (found tenant) {
	for _, t := range m.tenants {
		if t.users <= users && heavierFirst(t, found) < 0 {
			found = t
		}
	}
	return found
}

// applyTo returns a model in which it has moved.
func (m migration) applyTo(model costmodel.PolyPod) costmodel.PolyPod {
	model.Versions = slices.Clone(model.Versions)
	model.Versions[position(model, m.from)].Users -= m.users()
	model.Versions[position(model, m.to)].Users += m.users()
	return model
}

// position returns that of a version which the model has.
func position(model costmodel.PolyPod, version string) int {
	return slices.IndexFunc(model.Versions, func(v costmodel.Version) bool { return v.Name == version })
}

func usersOn(model costmodel.PolyPod, version string) int64 {
	return model.Versions[position(model, version)].Users
}
