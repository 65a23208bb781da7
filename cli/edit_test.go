package cli

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/internal/history"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
)

// editedTemplate has a null, as charts leave, and a quantity that is not in its usual form.
const editedTemplate = `{metadata: {creationTimestamp: null}, spec: {initContainers: [{name: setup, image: "setup:1"}], containers: [
	{name: app, image: "app:1", resources: {requests: {cpu: "0.5"}}, 
	 env: [{name: A, valueFrom: {fieldRef: {fieldPath: x}}}, {name: B}, {name: A}]}]}}`

func (c testCluster) createSet(t *testing.T, name, spec string) {
	lab.Check(t, c.Client.Create(t.Context(), apiserver.Decode(t, fmt.Sprintf(
		`{apiVersion: polypod.io/v1alpha1, kind: PolyPodSet, metadata: {namespace: default, name: %s}, spec: {%s}}`, name, spec))[0]))
}

// twoVersions is the spec of a declared set.
func twoVersions() string {
	const version = `{name: %s, users: 2, base: {cpu: 10m, memory: 16Mi}, perUser: {cpu: 10m}, template: ` + editedTemplate + `}`
	return fmt.Sprintf("budget: {cpu: 1, memory: 1Gi}, versions: ["+version+", "+version+"]", "stable", "canary")
}

func (c testCluster) set(t *testing.T, name string) *v1alpha1.PolyPodSet {
	set := &v1alpha1.PolyPodSet{}
	lab.Check(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, set))
	podtemplate.NormalizeSet(set)
	return set
}

// record makes the entry that the controller would.
func (c testCluster) record(t *testing.T, name string, number int64, cause string) {
	set := c.set(t, name)
	lab.Check(t, c.Client.Create(t.Context(), &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Name: fmt.Sprint(name, number), Labels: map[string]string{v1alpha1.LabelSet: name},
			Annotations:     map[string]string{history.AnnotationChangeCause: cause},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind(v1alpha1.SetKind))},
		},
		Revision: number, Data: history.Of(set).Data(),
	}))
}

func testSet(t *testing.T, c testCluster) {
	c.createSet(t, "edited", "template: "+editedTemplate)
	for line, refusal := range map[string]string{
		"image edited":                 "write polypod set image NAME CONTAINER=IMAGE",
		"image app=app:2 setup=b":      "write polypod set image NAME",
		"image pps edited app=app:2":   "write pps/edited",
		"image edited app":             "invalid image format",
		"image edited app=":            "names no image",
		"image edited app=b other=b":   "no container is named other; the template has setup, app",
		"env edited A=1 A-":            "can not both modify and remove",
		"env edited A=1 --version one": "leave --version out",
		"env web-x7k2p A=1":            `"polypod set env web -n default"`,
	} {
		c.run(t, append([]string{"set"}, strings.Fields(line)...)...).want(exit.CodeBadInput, refusal)
	}
	c.run(t, "set", "image", "edited", "app=app:1").want(0, "has that image already")
	if generation := c.set(t, "edited").Generation; generation != 1 {
		t.Errorf("it is at generation %d, with no edit", generation)
	}

	c.run(t, "set", "image", "edited", "app=app:2", "*=all:2").want(0, "image updated")
	c.run(t, "set", "env", "edited", "-c", "a*", "C=x=y", "A=1", "B-").want(0, "env updated")
	const want = `{"metadata":{},"spec":{"containers":[{"env":[{"name":"A","value":"1"},{"name":"A","value":"1"},` +
		`{"name":"C","value":"x=y"}],"image":"app:2",` +
		`"name":"app","resources":{"requests":{"cpu":"0.5"}}}],"initContainers":[{"image":"all:2","name":"setup"}]}}`
	if got := string(c.set(t, "edited").Spec.Template.Raw); got != want {
		t.Errorf("the template is\n%s, want\n%s", got, want)
	}

	c.createSet(t, "two", twoVersions())
	c.run(t, "set", "image", "two", "app=app:2").want(exit.CodeBadInput, "stable, canary; choose one with --version")
	c.run(t, "set", "image", "two", "app=app:2", "--version", "canary").want(0, "image updated")
	for i, version := range c.set(t, "two").Spec.Versions {
		if !strings.Contains(string(version.Template.Raw), fmt.Sprint("app:", i+1)) || version.Users != 2 {
			t.Errorf("%s has %d users of %s", version.Name, version.Users, version.Template.Raw)
		}
	}
}

func testHistoryAndUndo(t *testing.T, c testCluster) {
	c.createSet(t, "past", twoVersions())
	first := plan.Revisions(c.set(t, "past"))
	c.record(t, "past", 1, "the first")
	c.run(t, "undo", "past").want(exit.CodeRefused, "no earlier revision")

	c.run(t, "set", "image", "past", "app=app:2", "--version", "stable").want(0)
	c.run(t, "restart", "past", "--timeout", "1ms").want(exit.CodeFailure)
	c.record(t, "past", 2, "the second")
	second := plan.Revisions(c.set(t, "past"))
	c.run(t, "history", "past").want(0, first[0].Name, "app:1,app:2", "the second")
	c.run(t, "history", "past", "--revision", "2").want(0, "image: app:2", "restartedAt:")
	c.run(t, "undo", "past", "--to-revision", "7").want(exit.CodeRefused, "no revision 7")
	c.run(t, "undo", "past", "--to-revision", "2").want(0, "revision 2 already")

	wantAt := func(revisions []v1alpha1.Version, cause string) {
		t.Helper()
		set := c.set(t, "past")
		got, gotCause := plan.Revisions(set), set.Annotations[history.AnnotationChangeCause]
		if got[0].Name != revisions[0].Name || got[1].Name != revisions[1].Name || got[0].Users != 2 || gotCause != cause {
			t.Errorf("it has %s with %d users and %s, for %q", got[0].Name, got[0].Users, got[1].Name, gotCause)
		}
	}
	c.run(t, "pause", "past").want(0)
	c.run(t, "undo", "past").want(exit.CodeRefused, "polypod resume past")
	c.run(t, "resume", "past").want(0)
	c.run(t, "undo", "past").want(0, "goes back to revision 1")
	wantAt(first, "the first")

	// The controller has not recorded this edit yet.
	c.run(t, "set", "env", "past", "X=1", "--version", "canary").want(0)
	c.run(t, "undo", "past").want(0, "goes back to revision 2")
	wantAt(second, "the second")

	set := c.set(t, "past")
	set.Spec.Versions = set.Spec.Versions[:1]
	lab.Check(t, c.Client.Update(t.Context(), set))
	c.run(t, "undo", "past").want(exit.CodeRefused, "versions have since been added to the set or removed")

	c.createSet(t, "relabelled", "template: "+editedTemplate)
	c.record(t, "relabelled", 1, "")
	set = c.set(t, "relabelled")
	set.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
	set.Spec.Template.Raw = []byte(`{"metadata": {"labels": {"env": "prod"}}}`)
	lab.Check(t, c.Client.Update(t.Context(), set))
	c.run(t, "undo", "relabelled").want(exit.CodeRefused, "selector")
}

func testPromoteFully(t *testing.T, c testCluster) {
	c.createSet(t, "hurried", "paused: true, template: "+editedTemplate)
	set := c.set(t, "hurried")
	set.Status.Failed = []v1alpha1.FailedRevision{{Name: "new"}}
	lab.Check(t, c.Client.Status().Update(t.Context(), set))
	c.run(t, "promote", "hurried", "--full", "--step", "s1").want(exit.CodeBadInput)
	c.run(t, "promote", "hurried", "--full").want(0, "promoted")
	set = c.set(t, "hurried")
	trust := plan.OfSet(set).TrustOf(set.Annotations, &set.Status)
	if !trust.IsPromoted || set.Spec.Paused || set.Annotations[v1alpha1.AnnotationRetry] == "" {
		t.Errorf("it is paused: %v, with the annotations %v", set.Spec.Paused, set.Annotations)
	}
}
