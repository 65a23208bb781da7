package cli

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
)

var updateGoldens = flag.Bool("update", false, "rewrite the golden files of convert")

const manifests = "testdata/convert/"

// autoscaled returns a fixture, with each pair of edits replacing some of its text.
func autoscaled(t *testing.T, edits ...string) string {
	data, err := os.ReadFile(manifests + "autoscaled.yaml")
	app.Must(err)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(string(data), edits[i]) {
			t.Fatalf("the fixture has no %q", edits[i])
		}
	}
	return strings.NewReplacer(edits...).Replace(string(data))
}

func converted(t *testing.T, stdin string, flags ...string) result {
	return polypod(t, stdin, append([]string{"convert", "-f", "-"}, flags...)...)
}

// declared is converted, to a declared set with the sizes that its fixture has anyway.
func declared(t *testing.T, stdin string) result {
	return converted(t, stdin, "--base-memory", "256Mi")
}

// set returns the first that was printed.
func (r result) set() string {
	r.t.Helper()
	for document := range strings.SplitSeq(r.want(0).stdout, "---\n") {
		if strings.Contains(document, "\nkind: PolyPodSet\n") {
			return document
		}
	}
	return ""
}

// parseSet returns a measured set's metadata and spec, in types that take no notice of how it is written.
func parseSet(text string) (set struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		appsv1.DeploymentSpec
		Handover v1alpha1.SetHandover
	}
},
) {
	app.Must(yaml.Unmarshal([]byte(text), &set))
	return set
}

// conversions returns the commands that make each fixture a measured set and a declared one, by their golden files.
func conversions() map[string][]string {
	files, err := filepath.Glob(manifests + "*.yaml")
	app.Must(err)
	all := map[string][]string{}
	add := func(name string, args ...string) {
		all[name+".golden"] = append([]string{"convert"}, args...)
		all[name+".declared.golden"] = append([]string{"convert", "--base-memory", "32Mi"}, args...)
	}
	for _, file := range files {
		add(strings.TrimSuffix(file, ".yaml"), "-f", file)
	}
	add(manifests+"deployment", "-f", "../examples/hello/deployment.yaml", "-f", "../examples/hello/httproute.yaml")
	return all
}

func TestConvert(t *testing.T) {
	for golden, args := range conversions() {
		r := polypod(t, "", args...).want(0)
		if *updateGoldens {
			app.Must(os.WriteFile(golden, []byte(r.stdout+r.stderr), 0o644))
		}
		want, err := os.ReadFile(golden)
		if diff := cmp.Diff(string(want), r.stdout+r.stderr); err != nil || diff != "" {
			t.Errorf("%s differs (%v); if that is right, run the test with -update:\n%s", golden, err, diff)
		}
	}
}

func TestConvertedManifestsPassADryRun(t *testing.T) {
	apiserver.Require(t)
	s := apiserver.Start(t)
	for file, args := range conversions() {
		for _, object := range apiserver.Decode(t, polypod(t, "", args...).want(0).stdout) {
			if strings.HasSuffix(object.GetKind(), "Route") { // it is as it was, and this server has no Gateway API
				continue
			}
			object.SetNamespace("default")
			if err := s.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict")); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}

	// With all that the API server adds, a Deployment gives the same set, and Gateway API need not be installed.
	documents := strings.Split(autoscaled(t), "---\n")
	withoutRoute := strings.Join([]string{documents[0], documents[1], documents[3]}, "---\n")
	scaled := strings.Replace(withoutRoute, "spec:\n  selector:\n", "spec:\n  replicas: 3\n  selector:\n", 1)
	for _, object := range apiserver.Decode(t, scaled) {
		lab.Check(t, s.Client.Create(t.Context(), object))
	}
	live := polypod(t, "", "convert", "deployment/shop", "--kubeconfig", apiserver.Kubeconfig(t, s.Config)).want(0, "averageValue: 700m")
	diff := cmp.Diff(parseSet(converted(t, scaled).set()), parseSet(live.set()))
	if diff != "" || strings.Contains(live.stdout, "kind: Service") || strings.Contains(live.stdout, "uid:") {
		t.Errorf("from the cluster it differs:\n%s\n%s", diff, live.stdout)
	}
	polypod(t, "", "convert", "absent", "--kubeconfig", apiserver.Kubeconfig(t, s.Config)).
		want(2, `no Deployment or Rollout named "absent"`)
}

func TestConvertReadsManifestsAsTheyAreSaved(t *testing.T) {
	clean := autoscaled(t)
	var objects []string
	for document := range strings.SplitSeq(clean, "---\n") {
		object, err := yaml.YAMLToJSON([]byte(document))
		app.Must(err)
		objects = append(objects, string(object))
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	app.Must(err)
	want := declared(t, clean).set()
	for name, saved := range map[string]string{
		"on Windows":       "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"by PowerShell":    utf16,
		"with empty parts": "---\n---\n# nothing\n---\n" + clean + "...\n---\n{}\n",
		"as JSON objects":  strings.Join(objects, "\n"),
		"as a JSON array":  "[" + strings.Join(objects, ",") + "]",
		"as a List":        `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(objects, ",") + "]}",
		"in another order": strings.Join([]string{objects[3], objects[2], objects[1], objects[0]}, "\n---\n"),
		"by the API server": `{"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [` +
			strings.NewReplacer(`"apiVersion":"apps/v1","kind":"Deployment",`, "").Replace(objects[0]) +
			"]}" + strings.Join(objects[1:], ""),
		"in other units":   autoscaled(t, "0.95", "950m", "256Mi", "268435456", "memory: 1Gi", "memory: 1024Mi"),
		"with a key twice": autoscaled(t, "{team: sales}", "{team: other, team: sales}"),
		"with its defaults": autoscaled(t, "image: shop:1.4", "image: shop:1.4\n        imagePullPolicy: IfNotPresent",
			"8080}", "8080, protocol: TCP}", "      volumes:", "      dnsPolicy: ClusterFirst\n      volumes:"),
		"after the switch": autoscaled(t, "{app: shop} # as it was", "{app: shop, polypod.io/version: a}",
			"kind: Service\nmetadata: {", "kind: Service\nmetadata: {labels: {polypod.io/steered: 'true'}, "),
		"with a status": autoscaled(t, "  annotations: {owner: sales}",
			"  uid: a\n  annotations: {owner: sales, deployment.kubernetes.io/revision: '7'}\nstatus: {replicas: 4}"),
		"with a null or two": autoscaled(t, "      labels: {app: shop}",
			"      labels: {app: shop}\n      annotations:\n      creationTimestamp: null"),
	} {
		if diff := cmp.Diff(want, declared(t, saved).set()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		// A measured set keeps the defaults that its Deployment has written out.
		diff := cmp.Diff(parseSet(converted(t, clean).set()), parseSet(converted(t, saved).set()))
		if diff != "" && name != "with its defaults" && name != "with a key twice" {
			t.Errorf("%s, measured:\n%s", name, diff)
		}
	}
}

func TestConvertChangesLittleOfADeployment(t *testing.T) {
	const tuned = "  minReadySeconds: 5 # to warm up\n  strategy: {rollingUpdate: {maxSurge: 0}}\n  selector:\n    matchLabels"
	input := autoscaled(t, "  selector:\n    matchLabels", tuned)
	before, after := strings.Split(input, "---\n"), strings.Split(converted(t, input).want(0).stdout, "---\n")
	want := strings.Replace(before[0], "apps/v1\nkind: Deployment", "polypod.io/v1alpha1\nkind: PolyPodSet", 1)
	if diff := cmp.Diff([]string{want, before[1], before[2]}, after[:3]); diff != "" {
		t.Error(diff)
	}
}

func TestConvertKeepsComments(t *testing.T) {
	deployment, _, _ := strings.Cut(autoscaled(t), "---\n")
	input := "# Its licence.\n\n# What it is,\n# in two lines.\n" + deployment + "\n# A last word.\n"
	want := strings.Replace(input, "apps/v1\nkind: Deployment", "polypod.io/v1alpha1\nkind: PolyPodSet", 1)
	for _, lineEnd := range []string{"\n", "\r\n"} {
		if diff := cmp.Diff(want, converted(t, strings.ReplaceAll(input, "\n", lineEnd)).want(0).stdout); diff != "" {
			t.Errorf("with lines that end in %q:\n%s", lineEnd, diff)
		}
	}
}

func TestConvertRefusesTwoWritersOfAClaim(t *testing.T) {
	with := func(strategy, volume string) string {
		return autoscaled(t, "  selector:\n    matchLabels", "  strategy: {rollingUpdate: "+strategy+"}\n  selector:\n    matchLabels",
			"secret: {secretName: keys, defaultMode: 0400}", "persistentVolumeClaim: "+volume)
	}
	const why = "maxSurge: 0 keeps two revisions from writing the claim data at once"
	converted(t, with("{maxSurge: 0}", "{claimName: data}")).want(3, why)
	declared(t, with("{maxSurge: 0%}", "{claimName: data}")).want(3, why)
	converted(t, with("{maxSurge: 0}", "{claimName: data, readOnly: true}")).want(0)
	converted(t, with("{maxSurge: 1}", "{claimName: data}")).want(0)
}

func TestConvertNamesTheCause(t *testing.T) {
	const podSpec = "      volumes:"
	for _, test := range []struct {
		input  string
		code   int
		phrase string
	}{
		{"", 2, "the input has no objects"},
		{"apiVersion: v1\nkind: Service\n", 2, "the input has Service"},
		{"Pulled: a chart\n---\n" + autoscaled(t), 2, "1: this is no Kubernetes object"},
		{autoscaled(t, "---\n", ""), 2, "put a line of --- between two documents"},
		{autoscaled(t, "shop:1.4", "{{ .Values.image }}"), 2, "render it first"},
		{autoscaled(t, "  name: shop\n  namespace", "\tname: shop\n  namespace"), 2, "not tabs"},
		{autoscaled(t, "apiVersion: apps/v1\n", "apiVersion: extensions/v1beta1\n"), 2, "write apiVersion: apps/v1"},
		{autoscaled(t) + "---\n" + autoscaled(t), 2, "has one of that name too"},
		{autoscaled(t, "        image: logs:2\n", ""), 2, "containers[0].image is missing"},
		{autoscaled(t, "  template:", "  templat:"), 2, "spec.template is missing"},
		{autoscaled(t, "readinessProbe", "readynessProbe"), 2, `unknown field "spec.containers[1].readynessProbe"`},
		{autoscaled(t, "  selector:\n    matchLabels", "  replica: 3\n  selector:\n    matchLabels"), 2, `unknown field "spec.replica"`},
		{autoscaled(t, `"on"`, "on"), 2, "env.value"},
		{
			autoscaled(t, "memory: 1Gi", "memory: 1GB"), 2,
			"spec.containers[1].resources.limits.memory: 1GB has no Kubernetes unit; write 1Gi",
		},
		{autoscaled(t, "256Mi", "256m"), 2, "requests.memory: 256m counts thousandths of a byte; did you mean 256Mi?"},
		{autoscaled(t, "256Mi", "256"), 2, "did you mean 256Mi?"},
		{autoscaled(t, "0.95", "950Mi"), 2, "950Mi is not an amount of CPU"},
		{autoscaled(t, "0.95", "0", "cpu: 50m, ", ""), 2, "a request for cpu that the template does not make"},
		{autoscaled(t, "8080}", "8080, hostPort: 80}"), 3, "spec.template.spec.containers[1].ports[0].hostPort"},
		{autoscaled(t, podSpec, "      nodeName: a\n"+podSpec), 3, "spec.template.spec.nodeName"},
		{autoscaled(t, podSpec, "      runtimeClassName: safe\n"+podSpec) + "---\n" +
			"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: safe}, handler: runsc}", 3, "safe runs a Pod in a sandbox"},
		{
			autoscaled(t, "  selector:\n    matchLabels", "  strategy: {type: Recreate}\n  selector:\n    matchLabels"),
			3, "Recreate never runs two revisions at once",
		},
		{autoscaled(t, "  name: shop\n  namespace", "  name: shop.v2\n  namespace"), 3, "metadata.name"},
	} {
		if r := converted(t, test.input).want(test.code, test.phrase); r.stdout != "" {
			t.Errorf("with %q it has printed:\n%s", test.phrase, r.stdout)
		}
	}
}

func TestConvertLeavesARouteThatItCannotMatch(t *testing.T) {
	const backend = "    backendRefs: [{name: shop, port: 80}]\n"
	for phrase, edits := range map[string][]string{
		"no filters":          {backend, backend + "    filters: [{type: URLRewrite}]\n"},
		"host name and path":  {"{path: {value: /cart}}", "{method: GET}"},
		"and path prefix":     {"type: PathPrefix", "type: Exact"},
		"another backend":     {"{name: shop, port: 80}]", "{name: shop, port: 80}, {name: other, port: 80}]"},
		"does not have its":   {"name: shop, port: 80", "name: shop, port: 81"},
		"has the appProtocol": {"targetPort: http", "targetPort: http, appProtocol: kubernetes.io/h2c"},
		"no port named proxy": {"targetPort: http", "targetPort: proxy"},
		"the SecurityPolicy login would not apply": {backend, backend + "---\n" +
			"{apiVersion: a/v1, kind: SecurityPolicy, metadata: {name: login}, spec: {targetRefs: [{kind: HTTPRoute, name: shop}]}}\n"},
		"the BackendTLSPolicy tls would not apply": {backend, backend +
			"---\n{apiVersion: a/v1, kind: BackendTLSPolicy, metadata: {name: tls}, spec: {targetRef: {kind: Service, name: shop}}}\n"},
		"a mesh's route for a ": {"name: public, namespace: gateway", `name: shop, kind: Service, group: ""`},
	} {
		r := declared(t, autoscaled(t, edits...)).
			want(0, "The HTTPRoute shop stays as it is", phrase, "kind: HTTPRoute", "a release is one step")
		if strings.Contains(r.set(), "route:") {
			t.Errorf("%s: the set has a route", phrase)
		}
	}
	declared(t, autoscaled(t, backend, backend+"  - backendRefs: [{name: other, port: 80}]\n")).
		want(0, "kind: HTTPRoute", "- /cart", "remove from the HTTPRoute shop the rules")
}

func TestConvertOptions(t *testing.T) {
	converted(t, autoscaled(t), "--keep").want(0, "kind: Deployment\nmetadata", "kind: HTTPRoute", "kind: PolyPodSet")
	converted(t, autoscaled(t), "--container", "logs").want(0, "polypod.io/container: logs")
	converted(t, autoscaled(t), "--container", "other").want(2, `no container "other"`)
	converted(t, autoscaled(t), "--cpu", "2", "--memory", "600Mi", "--base-memory", "100Mi").
		want(0, "cpu: 200m\n      memory: 100Mi", "cpu: 270m\n      memory: 50Mi")
	converted(t, autoscaled(t), "--memory", "10Mi", "--base-memory", "1Gi").want(2, "cannot be more")
	converted(t, autoscaled(t), "--memory", "1GB").want(2, "write 1Gi")
	polypod(t, "", "convert", "-f", manifests+"grpc.yaml", "worker").
		want(0, "The Deployment worker becomes", "kind: Deployment\nmetadata:\n  name: ads")
	polypod(t, "", "convert", "-f", manifests).want(0, "PolyPodSet shop", "PolyPodSet pay")
	polypod(t, "", "convert").want(2, "give a file with -f")
}

func TestConvertLeavesAServiceOfTwoWorkloads(t *testing.T) {
	canary := strings.Replace(strings.Split(autoscaled(t), "---\n")[0], "name: shop\n  namespace", "name: canary\n  namespace", 1)
	converted(t, autoscaled(t)+"---\n"+canary, "canary").want(0, "The Service shop also leads to the Deployment shop")
	converted(t, autoscaled(t)+"---\n"+canary, "shop").want(0, "The Service shop also leads to the Deployment canary")
	converted(t, autoscaled(t)+"---\n"+canary, "shop", "--memory", "1Gi").want(3, "the name shop is taken")
}

func TestConvertKeepsTextsOfSeveralLines(t *testing.T) {
	for _, header := range []string{">", ">-", ">+", "|", "|+", "|2", ">2"} {
		texts := [][]string{
			{`serve \`, `  --port=80 \`, "  --tls"}, {"", "a", "", "b ", ""}, {"a", "\tb", "# c"}, {"  a", "  b"}, {"a", ""},
		}
		for _, lines := range texts {
			block := func(indent string) string { return header + "\n" + indent + strings.Join(lines, "\n"+indent) + "\n" }
			input := autoscaled(t, "        image: shop:1.4\n", "        image: shop:1.4\n        args:\n        - "+block("          ")) +
				"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: " + block("    ") + "# A last word.\n"
			before, after := apiserver.Decode(t, input), apiserver.Decode(t, converted(t, input).want(0).stdout)
			var deployment appsv1.Deployment
			app.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(before[0].Object, &deployment))
			set := parseSet(converted(t, input).set())
			if diff := cmp.Diff(deployment.Spec.Template.Spec.Containers[1].Args, set.Spec.Template.Spec.Containers[1].Args) +
				cmp.Diff(before[len(before)-1], after[len(after)-1]); diff != "" {
				t.Errorf("%s %q:\n%s", header, lines, diff)
			}
		}
	}
}

func TestConvertTellsOfWhatIsAroundIt(t *testing.T) {
	const owner = "ownerReferences: [{apiVersion: a/v1, kind: Owner, name: theirs, uid: a, controller: true}]"
	with := func(document string) string { return autoscaled(t) + "---\n" + document }
	service := func(fields string) string {
		return with("{apiVersion: v1, kind: Service, " + fields + "selector: {app: shop}}}")
	}
	for phrase, input := range map[string]string{
		"The Owner theirs would undo an edit": autoscaled(t, "HorizontalPodAutoscaler\nmetadata: {",
			"HorizontalPodAutoscaler\nmetadata: {"+owner+", "),
		"The Owner theirs owns the Deployment shop": autoscaled(t, "  labels: {team: sales}", "  "+owner),
		"The ScaledObject keda still names": with("{apiVersion: a/v1, kind: " +
			"ScaledObject, metadata: {name: keda}, spec: {scaleTargetRef: {name: shop}}}"),
		"The VerticalPodAutoscaler vpa still names": with("{apiVersion: a/v1, kind: " +
			"VerticalPodAutoscaler, metadata: {name: vpa}, spec: {targetRef: {kind: Deployment, name: shop}}}"),
		"peers is for its Pods to find each other": service("metadata: {name: peers}, spec: {publishNotReadyAddresses: true, "),
		"name: metrics":                 service("metadata: {name: metrics, annotations: {polypod.io/all-versions: 'true'}}, spec: {"),
		"imagePullPolicy: IfNotPresent": autoscaled(t, "shop:1.4", "shop:latest@sha256:0a\n        imagePullPolicy: IfNotPresent"),
	} {
		converted(t, input).want(0, phrase, "routeRefs: [{name: shop}]")
	}
	for phrase, input := range map[string]string{
		"reload is for a tool": autoscaled(t, "owner: sales", "secret.reloader.stakater.com/reload: a"),
		"with 1 Pod fewer":     autoscaled(t, "minReplicas: 3", "minReplicas: 4"),
		"A LimitRange applies": with("{apiVersion: v1, kind: LimitRange, metadata: {name: a}}"),
		"The Guaranteed class": autoscaled(t, "requests: {cpu: 50m", "limits: {cpu: 50m", "{memory: 1Gi}", "{cpu: 0.95, memory: 256Mi}"),
	} {
		if strings.Contains(converted(t, autoscaled(t)).stderr, phrase) {
			t.Errorf("it always says %q", phrase)
		}
		converted(t, input).want(0, phrase)
	}
	declared(t, with("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: old}, "+
		"spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}}}")).want(0, "The Ingress old stays as it is")
}

func TestConvertKeepsNamespacesApart(t *testing.T) {
	elsewhere := autoscaled(t, "namespace: default", "namespace: other")
	r := declared(t, autoscaled(t)+"---\n"+elsewhere).want(0)
	if strings.Count(r.stdout, "    route:\n") != 2 || strings.Contains(r.stderr, "also leads") {
		t.Errorf("each set should have its own Service and route:\n%s%s", r.stdout, r.stderr)
	}
	const malformed = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad, namespace: other}, spec: {ports: 80}}"
	converted(t, autoscaled(t)+malformed).want(0)
	converted(t, elsewhere+malformed).want(2, "the Service bad")

	const limitRange = "---\n{apiVersion: v1, kind: LimitRange, metadata: {name: a, namespace: other}}"
	converted(t, elsewhere+limitRange).want(0, "A LimitRange applies")
	if r := converted(t, autoscaled(t)+limitRange).want(0); strings.Contains(r.stderr, "A LimitRange applies") {
		t.Errorf("it warns of a LimitRange in another namespace:\n%s", r.stderr)
	}

	// An object that names no namespace is in any.
	want := converted(t, autoscaled(t)).set()
	if diff := cmp.Diff(want, converted(t, autoscaled(t, ", namespace: default}", "}")).set()); diff != "" {
		t.Error(diff)
	}
}

func TestConvertWarnsOfAnAmbiguity(t *testing.T) {
	converted(t, autoscaled(t, "maxReplicas: 9", "maxReplicas: 017")).want(0, "maxReplicas: 15",
		"warning: standard input:58: spec.maxReplicas: ")
	converted(t, autoscaled(t, "image: shop:1.4", "image: shop:1.3\n        image: shop:1.4")).want(0, "image: shop:1.4",
		"warning: standard input:23: spec.template.spec.containers[1].image: is given twice, and kubectl takes this value")
}
