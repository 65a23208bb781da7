package simulation

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const deadline = 90 * time.Second // that of newSpec

// story is a world with no faults but those that a test brings about.
type story struct {
	*world
	t *testing.T
}

// tell runs a story on newSpec, as edited, from when that is Ready. It is run in
// several orders.
func tell(t *testing.T, edit func(*v1alpha1.Spec), run func(story)) {
	spec := newSpec()
	if edit != nil {
		edit(&spec)
	}
	tellFrom(t, 4, func(s story) { s.create(spec, nil) }, run)
}

// tellFrom is tell for whatever create makes, in some number of orders.
func tellFrom(t *testing.T, orders uint64, create, run func(story)) {
	for seed := range orders {
		synctest.Test(t, func(t *testing.T) {
			s := story{newWorld(seed, mutant{}), t}
			s.trace = &strings.Builder{}
			defer func() {
				if s.broken != "" || t.Failed() {
					t.Fatalf("%s\nin order %d: %s", s.trace, seed, s.broken)
				}
			}()
			create(s)
			s.await(v1alpha1.ReasonRunning)
			s.runFor(time.Minute)
			s.trace.Reset()
			s.began = time.Now()
			run(s)
		})
	}
}

// wantGolden compares the trace so far, in the first order, with the test's golden file.
func (s story) wantGolden() {
	if s.seed != 0 {
		return
	}
	path := filepath.Join("testdata", strings.TrimPrefix(s.t.Name(), "Test")+".golden")
	want, err := os.ReadFile(path)
	if *update {
		want, err = []byte(s.trace.String()), os.WriteFile(path, []byte(s.trace.String()), 0o644)
	}
	if diff := cmp.Diff(string(want), s.trace.String()); err != nil || diff != "" {
		s.t.Errorf("the story differs from %s (%v); if it is right, run the test with -update:\n%s", path, err, diff)
	}
}

func (s story) within(limit time.Duration, what string, holds func() bool) {
	s.t.Helper()
	if !s.runUntil(limit+time.Millisecond, holds) {
		s.t.Fatalf("within %v it should be that %s", limit, what)
	}
}

// await runs until the Ready condition has a reason, and a message with the phrases.
func (s story) await(reason string, phrases ...string) {
	s.t.Helper()
	s.within(2*deadline, reason+" "+strings.Join(phrases, ", "), func() bool {
		ready := s.condition(v1alpha1.ConditionReady)
		isMissing := func(phrase string) bool { return !strings.Contains(ready.Message, phrase) }
		return ready.Reason == reason && !slices.ContainsFunc(phrases, isMissing)
	})
}

// keeps runs for a time, all through which something must hold.
func (s story) keeps(d time.Duration, what string, holds func() bool) {
	s.t.Helper()
	if s.runUntil(d, func() bool { return !holds() }) {
		s.t.Fatalf("it should stay that %s", what)
	}
}

func (s story) wantUsers(blue, green int64) {
	s.t.Helper()
	want := map[string]int64{"blue": blue, "green": green}
	if !sameCounts(want, s.router.users) || !sameCounts(want, countsOf(s.polypod())) {
		s.t.Fatalf("the status has %v and the router %v, want %v", countsOf(s.polypod()), s.router.users, want)
	}
}

func (s story) finishRelease() {
	s.t.Helper()
	s.await(v1alpha1.ReasonRunning)
	s.wantUsers(0, 4)
}

func (s story) home() *node { return s.node(s.polypod().Status.Node) }

func (s story) containers() (ids []string) {
	for _, pod := range last(s.pods) {
		if pod.Spec.NodeName == "" {
			continue
		}
		container, _ := s.node(pod.Spec.NodeName).Container(string(pod.UID))
		ids = append(ids, container.ID)
	}
	return ids
}

func (s story) isNotReady() bool { return !s.is(v1alpha1.ConditionReady) }
func (s story) isStalled() bool  { return s.is(v1alpha1.ConditionStalled) }

func manual(spec *v1alpha1.Spec) { spec.Handover = v1alpha1.Handover{Manual: true} }

func byRestarts(spec *v1alpha1.Spec) {
	spec.Resize, spec.Budget, spec.Steps = v1alpha1.Restart, size(1000, 280), []int64{2, 2}
}

func TestRelease(t *testing.T) {
	tell(t, func(spec *v1alpha1.Spec) { spec.Handover.DrainSeconds = 7 }, func(s story) {
		s.setUsers(0, 4)
		s.await(string(v1alpha1.PhaseDraining))
		s.keeps(7*time.Second, "blue has its size", func() bool {
			blue, _ := s.home().Container(string(s.pod("blue").UID))
			return blue.Limits.MemoryBytes == 112*mib
		})
		s.finishRelease()
		s.wantGolden()
	})
}

func TestReleaseByRestarts(t *testing.T) {
	tell(t, byRestarts, func(s story) {
		s.setUsers(0, 4)
		s.finishRelease()
		s.wantGolden()
	})
}

func TestIdlePolyPodCostsNoRequest(t *testing.T) {
	tell(t, nil, func(s story) {
		before := s.tally["requests"]
		s.keeps(10*time.Minute, "no request is made", func() bool { return s.tally["requests"] == before })
	})
}

func TestPauseRefusalAndRevert(t *testing.T) {
	tell(t, manual, func(s story) {
		s.setUsers(0, 4)
		s.await(string(v1alpha1.PhaseHandingOver), "polypod approve")
		s.edit("pause", func(spec *v1alpha1.Spec) { spec.Paused = true })
		s.answerHandover(true)
		s.await(v1alpha1.ReasonPaused)
		s.keeps(2*deadline, "a pause is no stall", func() bool { return !s.isStalled() })
		s.wantUsers(2, 2)

		s.edit("resume", func(spec *v1alpha1.Spec) { spec.Paused = false })
		s.await(v1alpha1.ReasonHandoverTimeout)
		s.answerHandover(false)
		s.await(v1alpha1.ReasonHandoverRefused, "by hand")
		s.setUsers(4, 0)
		s.await(string(v1alpha1.PhaseHandingOver), "from green to blue")
		s.answerHandover(true)
		s.await(v1alpha1.ReasonRunning)
		s.wantUsers(4, 0)
		s.wantGolden()
	})
}

func TestEditFreesAStepThatWaitsForMemory(t *testing.T) {
	// Blue keeps 80Mi, and green has no room for its last user beside that.
	stall := func(s story) {
		s.hold("blue", 80*mib)
		s.setUsers(0, 4)
		s.await(v1alpha1.ReasonProgressDeadlineExceeded, "still uses 80Mi")
		s.wantUsers(1, 3)
	}
	t.Run("SmallerDestination", func(t *testing.T) {
		tell(t, nil, func(s story) {
			stall(s)
			s.edit("green needs less", func(spec *v1alpha1.Spec) { spec.Versions[1].PerUser = size(50, 20) })
			s.finishRelease()
		})
	})
	t.Run("LargerBase", func(t *testing.T) {
		tell(t, nil, func(s story) {
			stall(s)
			s.edit("blue's base is raised", func(spec *v1alpha1.Spec) { spec.Versions[0].Base = size(20, 40) })
			s.within(0, "the agent has it", func() bool {
				return s.home().state(key.Name).GetSpec().GetVersions()[0].GetBase().GetMemoryBytes() == 40*mib
			})
		})
	})
	t.Run("IdleVersionRemoved", func(t *testing.T) {
		tell(t, func(spec *v1alpha1.Spec) {
			spec.Budget, spec.Versions = size(1000, 206), append(spec.Versions, newVersion("teal", 0))
		}, func(s story) {
			stall(s)
			s.edit("teal goes", func(spec *v1alpha1.Spec) { spec.Versions = spec.Versions[:2] })
			s.finishRelease()
		})
	})
}

func TestSilentNodeRole(t *testing.T) {
	tell(t, nil, func(s story) {
		s.stopPolyPod(s.home(), false)
		s.within(placement.HeartbeatTimeout, "it is not Ready", func() bool { return s.state() == v1alpha1.ReasonNodeSilent })
		if placed := s.condition(v1alpha1.ConditionPlaced); placed.Status != metav1.ConditionUnknown {
			s.t.Errorf("Placed is %v", placed)
		}
		s.restart(s.clusterRole)
		s.keeps(deadline/2, "it is not Ready", s.isNotReady)
		s.within(deadline/2, "it is Stalled", s.isStalled)
		s.repair(s.home())
		s.within(period, "it is Ready", func() bool { return s.state() == v1alpha1.ReasonRunning })
		s.wantGolden()
	})
}

func TestDrainWithADeadAgent(t *testing.T) {
	tell(t, nil, func(s story) {
		drained := s.home()
		s.stopPolyPod(drained, false)
		drained.tainted = true
		s.evictAll(drained)
		s.within(2*period, "the drain is over, and it runs elsewhere", func() bool {
			left := slices.ContainsFunc(last(s.pods), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == drained.name })
			return !left && s.state() == v1alpha1.ReasonRunning && s.polypod().Status.Node == "node2"
		})
		s.wantUsers(4, 0)
	})
}

func TestLostNodeInMidStep(t *testing.T) {
	tell(t, manual, func(s story) {
		s.setUsers(0, 4)
		s.await(string(v1alpha1.PhaseHandingOver), "polypod approve")
		lost, step := s.home(), s.polypod().Status.Order.ID
		s.powerOff(lost)
		s.evictAll(lost)
		s.await(v1alpha1.ReasonRebuilding)
		s.await(string(v1alpha1.PhaseHandingOver), "move them", step)
		s.repair(lost)
		s.within(period, "the lost node has dropped its state, and its Pods", func() bool {
			return lost.state(key.Name) == nil && len(last(s.pods)) == 3
		})
		s.wantGolden()
	})
}

func TestRestoreFromBackup(t *testing.T) {
	tell(t, manual, func(s story) {
		// Blue leaves the spec, so only the checkpoint has its template.
		s.edit("green takes all", func(spec *v1alpha1.Spec) {
			spec.Versions, spec.Steps = []v1alpha1.Version{newVersion("green", 4)}, []int64{1, 1, 2}
		})
		s.await(string(v1alpha1.PhaseHandingOver), "move them")
		s.edit("pause", func(spec *v1alpha1.Spec) { spec.Paused = true })
		step := s.polypod().Status.Order.ID
		s.restoreFromBackup()
		s.await(string(v1alpha1.PhaseHandingOver), "move them", step)
		s.answerHandover(true)
		s.await(v1alpha1.ReasonPaused)
		s.runFor(period)

		s.restoreFromBackup()
		s.await(v1alpha1.ReasonPaused)
		s.wantUsers(3, 1)
		s.wantGolden()
	})
}

func TestOrphansAreAdopted(t *testing.T) {
	orphanInMidRelease := func(s story) v1alpha1.Spec {
		s.setUsers(0, 4)
		s.await(string(v1alpha1.PhaseHandingOver), "move them")
		s.answerHandover(true)
		s.runFor(period)
		spec := s.orphan()
		s.runFor(time.Minute)
		return spec
	}
	t.Run("SameSpec", func(t *testing.T) {
		tell(t, manual, func(s story) {
			before := s.containers()
			s.create(orphanInMidRelease(s), nil)
			s.await(string(v1alpha1.PhaseHandingOver), "move them")
			s.wantUsers(2, 2)
			s.answerHandover(true)
			s.finishRelease()
			isOrphan := func(o client.Object) bool { return !metav1.IsControlledBy(o, s.polypod()) }
			if !slices.Equal(before, s.containers()) || slices.ContainsFunc(s.objects(), isOrphan) {
				s.t.Errorf("the containers were %v and are %v, or some object has no owner", before, s.containers())
			}
		})
	})
	t.Run("AnotherBudget", func(t *testing.T) {
		tell(t, manual, func(s story) {
			spec := orphanInMidRelease(s)
			spec.Budget = size(1000, 400)
			s.create(spec, nil)
			s.await(string(v1alpha1.PhaseHandingOver), "move them")
			s.wantUsers(2, 2)
			if limit := s.pod("").Spec.Containers[0].Resources.Limits.Memory(); limit.Value() < 400*mib {
				s.t.Errorf("the anchor has %v", limit)
			}
		})
	})
}

func TestVersionThatDoesNotStayUp(t *testing.T) {
	for name, c := range map[string]struct {
		image string
		edit  func(*v1alpha1.Spec)
	}{"Exits": {exits, nil}, "IsEvicted": {overflows, nil}, "ExitsAndIsResizedByRestarts": {exits, byRestarts}} {
		t.Run(name, func(t *testing.T) {
			tell(t, c.edit, func(s story) {
				s.edit("green "+c.image, func(spec *v1alpha1.Spec) { spec.Versions[1].Template = template(c.image) })
				s.await(v1alpha1.ReasonRunning)
				s.await(v1alpha1.ReasonMemberNotReady)
				s.keeps(deadline-time.Second, "it is not Ready", s.isNotReady)
				s.within(time.Second, "it is Stalled", s.isStalled)

				s.setUsers(0, 4)
				nobodyMoves := func() bool { return s.isNotReady() && s.router.users["green"] == 0 }
				s.keeps(2*deadline, "nobody is moved", nobodyMoves)
				s.delete(s.pod("green"), nil)
				s.keeps(deadline, "nobody is moved to its next Pod", nobodyMoves)
				s.within(0, "it is Stalled", s.isStalled)
				s.edit("green is mended", func(spec *v1alpha1.Spec) { spec.Versions[1].Template = template("green") })
				s.finishRelease()
			})
		})
	}
}

func TestMemberThatCannotRunOnItsNode(t *testing.T) {
	for name, spoil := range map[string]func(*node){
		"Tainted": func(n *node) { n.tainted = true }, "Full": func(n *node) { n.rejects = true },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, nil, func(s story) {
				spoil(s.home())
				s.delete(s.pod("blue"), nil)
				s.await(v1alpha1.ReasonRebuilding)
				s.await(v1alpha1.ReasonRunning)
				if s.wantUsers(4, 0); s.home().name != "node2" {
					s.t.Errorf("it is on %s", s.home().name)
				}
			})
		})
	}
	t.Run("IdleVersionStopsNoOther", func(t *testing.T) {
		tell(t, nil, func(s story) {
			s.home().tainted = true
			blue := s.pod("blue")
			s.delete(s.pod("green"), nil)
			s.keeps(2*deadline, "blue runs on", func() bool { return s.pod("blue") == blue })
			s.await(v1alpha1.ReasonProgressDeadlineExceeded, "no node is available")
		})
	})
}

func TestAnchorThatKeepsFailing(t *testing.T) {
	tell(t, nil, func(s story) {
		for _, n := range s.nodes {
			n.rejects = true
		}
		s.delete(s.pod(""), nil)
		s.within(deadline+time.Second, "it is Stalled", s.isStalled)
		s.keeps(10*time.Minute, "it is Stalled", s.isStalled)
		if n := s.tally[v1alpha1.EventRebuilding]; n > 15+8 { // the first come a second apart, and the rest ever more slowly
			s.t.Errorf("it has had %d anchors", n)
		}
	})
}

func TestPassingErrorIsNoRejection(t *testing.T) {
	tell(t, nil, func(s story) {
		for _, err := range []error{
			apierrors.NewTooManyRequests("later", 1), apierrors.NewInternalError(errLost), apierrors.NewTimeoutError("slow", 1),
		} {
			s.admit = func(client.Object) error { return err }
			s.delete(s.pod("green"), nil)
			s.await(v1alpha1.ReasonPending, "could not be created")
			s.keeps(deadline/2, "it is not Stalled", func() bool { return !s.isStalled() })
			s.admit = nil
			s.await(v1alpha1.ReasonRunning)
		}
		s.admit = func(client.Object) error {
			return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("exceeded quota"))
		}
		s.delete(s.pod("green"), nil)
		s.within(0, "it is Rejected", func() bool { return s.state() == v1alpha1.ReasonRejected })
	})
}

func TestRejectionEndsWithTheSpecThatCausedIt(t *testing.T) {
	tell(t, nil, func(s story) {
		s.admit = func(client.Object) error {
			return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("by a policy"))
		}
		s.edit("add red", func(spec *v1alpha1.Spec) {
			red := spec.Versions[1]
			red.Name = "red"
			spec.Versions = append(spec.Versions, red)
		})
		s.await(v1alpha1.ReasonRejected, "red")
		s.edit("revert", func(spec *v1alpha1.Spec) { spec.Versions = spec.Versions[:2] })
		s.keeps(time.Minute, "it is not Stalled", func() bool { return !s.isStalled() })
		s.await(v1alpha1.ReasonRunning)
	})
}

func TestAnchorThatCannotBeAnnotatedBlocksNoRelease(t *testing.T) {
	tell(t, nil, func(s story) {
		s.admit = func(client.Object) error {
			return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("by a policy"))
		}
		s.setUsers(0, 4)
		s.finishRelease()
	})
}

func TestStepAbortedAtTheAgentMovesNobodyTwice(t *testing.T) {
	tell(t, nil, func(s story) {
		s.setUsers(0, 4)
		s.await(string(v1alpha1.PhaseCommitting))
		status, home := s.polypod().Status, s.home()
		abort := &pb.AbortStepRequest{Ref: refTo(key.Name), Id: status.Order.ID + "." + status.Anchor}
		if _, err := home.agent().AbortStep(ctx, abort); err != nil {
			s.t.Fatal(err)
		}
		home.closedByHand = append(home.closedByHand, home.state(key.Name).GetUid())
		before := s.containers()
		if s.finishRelease(); !slices.Equal(before, s.containers()) {
			s.t.Errorf("the containers were %v and are %v", before, s.containers())
		}
	})
}

func TestRefusalThatComesTooLate(t *testing.T) {
	tell(t, nil, func(s story) {
		s.router.hangs = true
		s.setUsers(0, 4)
		s.within(period, "the webhook has been called", func() bool {
			return s.state() == string(v1alpha1.PhaseHandingOver) && len(s.clusterRole.calls) > 0
		})
		order := s.polypod().Status.Order
		s.annotate(s.polypod().DeepCopy(), v1alpha1.AnnotationRefuse, order.ID)
		// The call arrives, and its answer dies with the leader.
		s.router.handOver(stepOf(*order, nil))
		s.restart(s.clusterRole)
		s.router.hangs = false
		s.finishRelease()
	})
}

func TestHandoverWaitsForTheService(t *testing.T) {
	tell(t, nil, func(s story) {
		s.noEndpoints = true
		s.setUsers(0, 4)
		s.await(string(v1alpha1.PhaseGrowing), "does not lead to")
		s.runFor(time.Minute)
		s.noEndpoints = false
		s.clusterRole.polypods.add(key.Name)
		s.keeps(5*time.Second, "nobody is moved", func() bool { return s.router.users["green"] == 0 })
		s.finishRelease()
	})
}
