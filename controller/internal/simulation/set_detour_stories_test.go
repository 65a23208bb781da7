package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file has the tenants gather on one of two revisions, as there is no room for a third.

func withRoomForTwo(spec *v1alpha1.SetSpec) {
	withTenants(spec)
	spec.Budget = size(1000, 160)
}

func TestHurriedDetourWaitsForNoWindow(t *testing.T) {
	for name, hurry := range map[string]func(story){
		"Promoted": func(s story) {
			s.release("third")
			s.await(v1alpha1.ReasonWaitingForWindow, "2 tenants")
			s.promoteFully()
		},
		"GoingBack": func(s story) { s.release("served") },
	} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, withRoomForTwo, func(s story) {
				for _, image := range []string{"served", "first"} {
					s.release(image)
					s.reach()
				}
				s.releaseToAllButAcme()
				s.setWindow("globex", at(9, time.Hour))
				hurry(s)
				s.reach()
				s.wantTally(v1alpha1.EventStepAborted, 0)
			})
		})
	}
}

// There is room for beta's release only while web's tenants are on its cheaper, earlier revision.
func TestDetourNamesTenantsThatAreWhereTheSpecWantsThem(t *testing.T) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) {
		withTenants(spec)
		for i := range spec.Tenants {
			spec.Tenants[i].Version = "web"
		}
		spec.Versions, spec.Budget = slices.Insert(spec.Versions, 0, newSetVersion("beta", 1)), size(1000, 245)
		spec.Versions[0].PerUser = size(50, 48)
	}, func(s story) {
		s.setWindow("acme", at(9, time.Hour))
		s.editSet("web costs more for each user", func(spec *v1alpha1.SetSpec) {
			giveImage(spec, 1, "second")
			spec.Versions[1].PerUser = size(50, 30)
		})
		s.await(v1alpha1.ReasonWaitingForWindow)
		s.editSet("beta is edited, and the windows change", func(spec *v1alpha1.SetSpec) {
			giveImage(spec, 0, "second")
			spec.Versions[0].PerUser = size(50, 24)
			for i := range spec.Tenants {
				spec.Tenants[i].Window = at(1, time.Hour)
			}
			spec.Tenants[0].Window = nil
		})
		s.await(v1alpha1.ReasonWaitingForWindow, "3 tenants", "globex")
		s.within(2*time.Hour, "it is Ready", func() bool { return s.is(v1alpha1.ConditionReady) })
		s.reach()
	})
}

func TestLaggardIsReplacedOnADetourThoughEachWindowClosesFirst(t *testing.T) {
	tellOfSet(t, withRoomForTwo, func(s story) {
		old, _ := s.releaseToAllButAcme()
		laggard := s.staying()[0].Name
		s.sicken(laggard)
		s.setReadiness(s.memberOf(laggard, old), false)
		for _, tenant := range tenantNames {
			s.setWindow(tenant, every(1, 20*time.Second))
		}
		s.release("third")
		s.within(2*deadline, "the laggard leaves", func() bool { return s.tally[v1alpha1.EventReplicaLeaving] == 1 })
	})
}
