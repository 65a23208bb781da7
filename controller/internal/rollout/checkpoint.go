package rollout

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// Backups drop the status, and with it the counts. So they are kept in an
// annotation too, and no handover begins until that has the step.

const (
	// CheckpointWrite is the key of a failed Checkpoint in Observed.Failures.
	CheckpointWrite = "checkpoint"
	// AnchorCheckpointWrite is that of an anchor's copy which a policy has rejected.
	// Only orphans need that copy, so no step waits for it.
	AnchorCheckpointWrite = "the anchor's checkpoint"
	// maxCheckpointLag is how long a checkpoint may show the last step as open while
	// the next is Growing. That saves a write in each step, and a restore from it
	// only repeats a handover.
	maxCheckpointLag = 30 * time.Second
	// maxCheckpointBytes is half of what an object's annotations may take.
	maxCheckpointBytes = 128 << 10
)

// Checkpoint is a value of v1alpha1.AnnotationCheckpoint, and the objects to
// write it to, in order.
type Checkpoint struct {
	Text string
	To   []client.Object
}

// checkpoint is the annotation's format, which later releases must still read.
type checkpoint struct {
	// Name keeps a copy under another name from starting at these counts.
	Name     string         `json:"name"`
	Versions []savedVersion `json:"versions"`
	Step     *savedStep     `json:"step,omitempty"`
}

// savedVersion is an accepted version, and its users before the step.
type savedVersion struct {
	Name    string    `json:"name"`
	Users   int64     `json:"users"`
	Base    savedSize `json:"base"`
	PerUser savedSize `json:"perUser"`
	// Template is left out if the spec has the same.
	Template *runtime.RawExtension `json:"template,omitempty"`
}

// savedSize has plain numbers, since anyone can write the annotation, and parsing
// a quantity with a huge exponent takes gigabytes.
type savedSize struct {
	MilliCPU    int64 `json:"milliCPU"`
	MemoryBytes int64 `json:"memoryBytes"`
}

type savedStep struct {
	v1alpha1.HandoverStep
	Leave int64 `json:"leave"`
}

func saveSize(r v1alpha1.Resources) savedSize { return savedSize{r.CPU.MilliValue(), r.Memory.Value()} }

func (s savedSize) resources() v1alpha1.Resources {
	return v1alpha1.Resources{CPU: *resource.NewMilliQuantity(s.MilliCPU, resource.DecimalSI), Memory: *resource.NewQuantity(s.MemoryBytes, resource.BinarySI)}
}

func (c checkpoint) String() string {
	text, _ := json.Marshal(c) // its templates came from JSON
	return string(text)
}

func (c checkpoint) summary() string {
	var counts []string
	for _, v := range c.Versions {
		counts = append(counts, fmt.Sprintf("%s=%d", v.Name, v.Users))
	}
	return strings.Join(counts, ",")
}

// afterStep returns the checkpoint that follows the commit of its step.
func (c checkpoint) afterStep() checkpoint {
	next := checkpoint{Name: c.Name, Versions: slices.Clone(c.Versions)}
	for i, v := range next.Versions {
		if c.Step != nil && v.Name == c.Step.From {
			next.Versions[i].Users -= c.Step.Users
		} else if c.Step != nil && v.Name == c.Step.To {
			next.Versions[i].Users += c.Step.Users
		}
	}
	return next
}

// checkpointOn returns an object's annotation.
func checkpointOn(object client.Object) string {
	return object.GetAnnotations()[v1alpha1.AnnotationCheckpoint]
}

// savedCheckpoint returns the PolyPod's own annotation, or else its latest anchor's,
// unless that is known to be of another name.
func (v *view) savedCheckpoint() string {
	text := checkpointOn(v.PolyPod)
	for _, pod := range slices.Backward(v.ownPods()) {
		if text == "" && isAnchor(pod) {
			text = checkpointOn(pod)
		}
	}
	var c struct{ Name string }
	if json.Unmarshal([]byte(text), &c) == nil && c.Name != v.PolyPod.Name {
		return ""
	}
	return text
}

// currentCheckpoint returns the counts, and with a step that too.
func (v *view) currentCheckpoint(step *v1alpha1.Order) checkpoint {
	c, counts := checkpoint{Name: v.PolyPod.Name}, v.counts()
	if step != nil {
		c.Step = &savedStep{v1alpha1.HandoverStep{ID: step.ID, From: step.From, To: step.To, Users: step.Users}, step.Leave}
	}
	room := maxCheckpointBytes
	for _, version := range v.status.Accepted.Versions {
		saved := savedVersion{Name: version.Name, Users: counts[version.Name], Base: saveSize(version.Base), PerUser: saveSize(version.PerUser)}
		inSpec := plan.Version(v.spec.Versions, version.Name)
		if differs := inSpec == nil || !equality.Semantic.DeepEqual(inSpec.Template, version.Template); differs && len(version.Template.Raw) < room {
			saved.Template, room = version.Template, room-len(version.Template.Raw)
		}
		c.Versions = append(c.Versions, saved)
	}
	return c
}

func (v *view) hasCheckpointOf(step *v1alpha1.Order) bool {
	return checkpointOn(v.PolyPod) == v.currentCheckpoint(step).String()
}

// checkpointText returns what the annotation should be now.
func (v *view) checkpointText() string {
	saved, order := v.savedCheckpoint(), v.status.Order
	growing := order != nil && order.Phase == v1alpha1.PhaseGrowing
	switch {
	case !v.hasStarted():
		return saved
	case usersMayHaveMoved(order), growing && v.checkDestination(order) == nil:
		return v.currentCheckpoint(order).String()
	}
	current := v.currentCheckpoint(nil).String()
	var last checkpoint
	if growing && !v.reached(order.Since.Add(maxCheckpointLag)) && json.Unmarshal([]byte(saved), &last) == nil && last.afterStep().String() == current {
		return saved
	}
	return current
}

// checkpoint returns the writes that bring the annotation up to date. The PolyPod's
// own comes last, as that is the one which lets a handover begin.
func (v *view) checkpoint() Checkpoint {
	c := Checkpoint{Text: v.checkpointText()}
	if c.Text == "" || !v.reached(v.Failures[CheckpointWrite].RetryAt) {
		return c
	}
	if v.placement.isAnchored() && checkpointOn(v.placement.Anchor) != c.Text && v.reached(v.Failures[AnchorCheckpointWrite].RetryAt) {
		c.To = append(c.To, v.placement.Anchor)
	}
	if checkpointOn(v.PolyPod) != c.Text {
		c.To = append(c.To, v.PolyPod)
	}
	return c
}

// plainName is what the CRD takes as a version's name, and the agent in a step's id.
var plainName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,59}[a-z0-9])?$`)

// restore reads a checkpoint, and returns the versions to start with. Where it has
// no template, that is the spec's, or the one that the spec had a moment ago.
func (v *view) restore(text string) (*checkpoint, []v1alpha1.Version, error) {
	var c checkpoint
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return nil, nil, err
	}
	known := v.spec.Versions
	if v.status.Accepted != nil {
		known = slices.Concat(known, v.status.Accepted.Versions)
	}
	var versions []v1alpha1.Version
	for _, saved := range c.Versions {
		version := v1alpha1.Version{Name: saved.Name, Users: saved.Users, Base: saved.Base.resources(), PerUser: saved.PerUser.resources(), Template: saved.Template}
		if other := plan.Version(known, saved.Name); other != nil && version.Template == nil {
			version.Template = other.Template.DeepCopy()
		}
		switch {
		case !plainName.MatchString(saved.Name):
			return nil, nil, fmt.Errorf("%.80q is not the name of a version", saved.Name)
		case version.Template != nil:
			versions = append(versions, version)
		case saved.Users > 0 || c.Step != nil && c.Step.To == saved.Name:
			return nil, nil, fmt.Errorf("it has users on %s, which is not in spec.versions", saved.Name)
		}
	}
	objects.Normalize(versions)
	if step := c.Step; step != nil {
		from, to := plan.Version(versions, step.From), plan.Version(versions, step.To)
		if !plainName.MatchString(step.ID) || from == nil || to == nil || from == to || step.Users < 1 || step.Leave < 0 || step.Leave > from.Users-step.Users {
			return nil, nil, fmt.Errorf("its step does not suit the counts %s", c.summary())
		}
	}
	if len(versions) == 0 { // it had no users, and all its versions have left the spec
		return nil, v.spec.Versions, nil
	}
	return &c, versions, nil
}
