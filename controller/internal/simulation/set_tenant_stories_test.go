package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
)

// withTenants gives the four users names, and room for one more.
func withTenants(spec *v1alpha1.SetSpec) {
	spec.Versions[0].Users, spec.Budget = 0, size(1000, 214)
	for _, name := range tenantNames {
		spec.Tenants = append(spec.Tenants, v1alpha1.Tenant{Name: name, Users: 1})
	}
}

// at returns a window that opens at an hour of the day. A story begins just after midnight.
func at(hour int, duration time.Duration) *v1alpha1.Window {
	return &v1alpha1.Window{Schedule: fmt.Sprintf("0 %d * * *", hour), Duration: metav1.Duration{Duration: duration}}
}

func (s story) setWindow(tenant string, window *v1alpha1.Window) {
	s.editSet(fmt.Sprintf("the window of %s is %q", tenant, window.Schedule), func(spec *v1alpha1.SetSpec) {
		spec.Tenants[slices.IndexFunc(spec.Tenants, func(t v1alpha1.Tenant) bool { return t.Name == tenant })].Window = window
	})
}

func (s story) signUp(tenants ...string) {
	s.editSet(fmt.Sprint(tenants, " sign up"), func(spec *v1alpha1.SetSpec) {
		for _, name := range tenants {
			spec.Tenants = append(spec.Tenants, v1alpha1.Tenant{Name: name, Users: 1})
		}
	})
}

// wantMoved checks which tenants the routes send to the revision that the spec asks for.
func (s story) wantMoved(want ...string) {
	s.t.Helper()
	var got []string
	for _, tenant := range s.set().Spec.Tenants {
		if s.routedTo(tenant.Name)[s.newest()] > 0 {
			got = append(got, tenant.Name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Errorf("%v have moved, want %v", got, want)
	}
}

func TestTenantsMoveInTheirWindows(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.setWindow("acme", at(1, time.Hour))
		s.release("second")
		s.await(v1alpha1.ReasonWaitingForWindow, "1 tenant", "acme", "2000-01-01T01:00:00Z")
		s.wantMoved("globex", "initech", "umbrella")
		want := v1alpha1.WaitingTenants{
			Revision: s.set().Status.Revisions[0].Name, Names: []string{"acme"}, OpensAt: metav1.Date(2000, 1, 1, 1, 0, 0, 0, time.UTC),
		}
		got := s.set().Status.Waiting
		if len(got) != 1 || got[0].Revision != want.Revision || !slices.Equal(got[0].Names, want.Names) ||
			!got[0].OpensAt.Equal(&want.OpensAt) {
			s.t.Errorf("the status has %+v, want %+v", got, want)
		}

		s.signUp("wayne")
		s.await(v1alpha1.ReasonWaitingForWindow)
		s.wantMoved("globex", "initech", "umbrella", "wayne")
		s.keeps(time.Until(want.OpensAt.Time), "it waits, and is not stalled", func() bool {
			return s.state() == v1alpha1.ReasonWaitingForWindow && !s.is(v1alpha1.ConditionStalled) || !time.Now().Before(want.OpensAt.Time)
		})
		s.reach()
		s.wantGolden()
	})
}

func TestLaggardIsReplacedThoughEachWindowClosesFirst(t *testing.T) {
	inShortWindows := func(spec *v1alpha1.SetSpec) {
		withTenants(spec)
		for i := range spec.Tenants {
			spec.Tenants[i].Window = every(1, 20*time.Second)
		}
	}
	tellOfSet(t, inShortWindows, func(s story) {
		s.sicken(s.staying()[0].Name)
		s.release("second")
		s.within(2*deadline, "the laggard leaves", func() bool { return s.tally[v1alpha1.EventReplicaLeaving] == 1 })
		s.reach()
	})
}

func TestWindowThatClosesInMidStep(t *testing.T) {
	inOneWindow := func(duration time.Duration) func(*v1alpha1.SetSpec) {
		return func(spec *v1alpha1.SetSpec) {
			withTenants(spec)
			withWebhook(spec)
			spec.Tenants[0].Window = at(1, duration)
		}
	}
	t.Run("BeforeItsHandover", func(t *testing.T) {
		tellOfSet(t, inOneWindow(20*time.Second), func(s story) {
			slow := s.node(s.staying()[0].Status.Node)
			s.release("second")
			s.await(v1alpha1.ReasonWaitingForWindow)
			s.runFor(time.Until(s.set().Status.Waiting[0].OpensAt.Time) - period - time.Second)
			s.stopPolyPod(slow, false)
			s.await(string(v1alpha1.PhaseGrowing), "acme")
			s.await(v1alpha1.ReasonWaitingForWindow, "2000-01-02T01:00:00Z")
			s.repair(slow)
			s.runFor(deadline)
			s.wantMoved("globex", "initech", "umbrella")
			s.wantTally(v1alpha1.EventStepAborted, 1)
		})
	})
	t.Run("AfterItsHandoverHasBegun", func(t *testing.T) {
		tellOfSet(t, inOneWindow(20*time.Second), func(s story) {
			s.release("second")
			s.await(v1alpha1.ReasonWaitingForWindow)
			s.router.hangs = true
			s.within(time.Hour, "the last step has begun", func() bool { return s.set().Status.Order != nil })
			s.keeps(time.Minute, "the step is open", func() bool { return s.set().Status.Order != nil })
			s.router.hangs = false
			s.reach()
		})
	})
}

func TestSignUpThatLeavesNoRoomForARelease(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.signUp("wayne")
		s.reach()
		s.wantTally(v1alpha1.ReasonNoRoomForRelease, 0)
		s.signUp("stark", "tyrell")
		s.reach()
		s.wantTally(v1alpha1.ReasonNoRoomForRelease, 1)
		s.wantTally(v1alpha1.EventStepBegun, 0)
		warning := s.condition(v1alpha1.ConditionReleasable)
		if warning.Status != metav1.ConditionFalse || !strings.HasSuffix(warning.Message, "spec.budget {cpu: 1000m, memory: 225Mi}") {
			s.t.Fatalf("it says %+v", warning)
		}
		s.setBudget(size(1000, 225))
		s.release("second")
		s.reach()
		if !s.is(v1alpha1.ConditionReleasable) {
			s.t.Errorf("it says %+v", s.condition(v1alpha1.ConditionReleasable))
		}
	})
}

// The replicas crash in turn, so one of them is always Ready.
func TestSignUpDoesNotHoldUpTheMendingOfACrashLoop(t *testing.T) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) {
		withTenants(spec)
		spec.Replicas, spec.Budget, spec.Handover.DrainSeconds = new(int32(1)), size(1000, 300), new(int32(5))
	}, func(s story) {
		s.release(exits)
		s.await(string(v1alpha1.PhaseDraining))
		s.promote()
		s.reach()
		s.scale(2)
		s.runFor(deadline)
		s.signUp("wayne")
		s.runFor(period)
		s.release("mended")
		s.reach()
	})
}

func TestTenantLeaves(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.editSet("acme leaves", func(spec *v1alpha1.SetSpec) { spec.Tenants = spec.Tenants[1:] })
		if s.await(string(v1alpha1.PhaseDraining), "acme"); s.route("acme") != nil {
			s.t.Error("its requests are drained while it still has a route")
		}
		s.reach()
		s.wantTally(v1alpha1.EventStepBegun, 0)
	})
}

func TestUsersAreGivenNamesWithNoGap(t *testing.T) {
	tellOfSet(t, nil, func(s story) {
		s.gateway.lag = 15 * time.Second
		s.editSet("tenants", func(spec *v1alpha1.SetSpec) { budget := spec.Budget; withTenants(spec); spec.Budget = budget })
		s.keeps(deadline, "each has a way in", func() bool {
			isLoaded := func(tenant string) bool {
				return slices.ContainsFunc(s.ownRoutes(), func(route client.Object) bool {
					configs := s.gateway.inForce(route)
					return len(configs) > 0 && last(configs).weights[tenant] != nil
				})
			}
			return isLoaded("") || !slices.ContainsFunc(tenantNames, func(tenant string) bool { return !isLoaded(tenant) })
		})
		s.reach()
		s.wantTally(v1alpha1.EventUsersSet, 1)
	})
}

func TestFaultyEditLeavesTheTenantsRoutesAlone(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		routes := s.ownRoutes()
		s.editSet("two share a host name, and one is gone", func(spec *v1alpha1.SetSpec) {
			spec.Tenants = spec.Tenants[1:]
			spec.Tenants[0].Hostnames, spec.Tenants[1].Hostnames = []string{"shop.example"}, []string{"shop.example"}
		})
		s.await(v1alpha1.ReasonInvalidSpec, "initech has the host name shop.example, and so has the tenant globex")
		s.keeps(deadline, "the routes are as they were", func() bool { return slices.Equal(routes, s.ownRoutes()) })
	})
}

func TestStepWaitsForARouteThatIsHiddenWhileTheSpecIsAtFault(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.release("second")
		s.await(string(v1alpha1.PhaseDraining), "acme")
		s.editSet("no header", func(spec *v1alpha1.SetSpec) { spec.Handover.Route.TenantHeader = "" })
		hidden := s.route("acme").DeepCopyObject().(client.Object)
		hidden.SetLabels(nil)
		s.store(hidden)
		s.crash(s.destinations()[0])
		s.keeps(deadline, "the destination keeps its size", func() bool { return s.set().Status.Order != nil })
		s.editSet("a header", func(spec *v1alpha1.SetSpec) { spec.Handover.Route.TenantHeader = "X-Tenant" })
		s.awaitRolledBack()
	})
}

func TestTenantsOutliveTheStatus(t *testing.T) {
	for name, lose := range map[string]func(*world){"FromABackup": (*world).restoreSetFromBackup, "FromItsReplicas": (*world).recreateSet} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, withTenants, func(s story) {
				s.setWindow("initech", at(9, time.Hour))
				s.release("second")
				s.await(v1alpha1.ReasonWaitingForWindow)
				s.runFor(period)
				lose(s.world)
				s.await(v1alpha1.ReasonWaitingForWindow, "initech")
				s.runFor(deadline)
				s.wantMoved("acme", "globex", "umbrella")
				// It still knows which revision is the older.
				s.setWindow("acme", at(9, time.Hour))
				s.release("first")
				s.reach()
			})
		})
	}
}

func TestTenantsWaitForTheirWindowsAtZeroReplicas(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.setWindow("acme", at(9, time.Hour))
		s.scale(0)
		s.release("second")
		s.await(v1alpha1.ReasonScaledToZero)
		s.runFor(deadline)
		s.scale(2)
		s.await(v1alpha1.ReasonWaitingForWindow)
		s.wantMoved("globex", "initech", "umbrella")
	})
}

func TestStepOfTenantsIsOneWriteOfOneRoute(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		before := s.route("acme").GetGeneration()
		s.release("second")
		s.reach()
		// Two more list the new revision, and drop the old.
		writes := int(s.route("acme").GetGeneration() - before)
		if len(last(s.routes)) != 1 || writes != s.tally[v1alpha1.EventStepCommitted]+2 {
			s.t.Errorf("%d routes have had %d writes", len(last(s.routes)), writes)
		}
	})
}

func TestFurtherRoutesNeedTheAuthorsWord(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.gateway.lag = 15 * time.Second
		s.editSet("a route holds two tenants", func(spec *v1alpha1.SetSpec) { spec.Handover.Route.Paths = manyPaths() })
		s.await(v1alpha1.ReasonInvalidSpec, "4 tenants are known by a header, and one route holds 2", "allowMoreRoutes")
		s.followAdvice()
		if s.reach(); len(last(s.routes)) != 2 {
			s.t.Errorf("it has %d routes", len(last(s.routes)))
		}
		s.release("second")
		s.reach()
		s.editSet("one path", func(spec *v1alpha1.SetSpec) { spec.Handover.Route = newRoute("") })
		if s.reach(); len(last(s.routes)) != 1 {
			s.t.Errorf("it has %d routes", len(last(s.routes)))
		}
	})
}
