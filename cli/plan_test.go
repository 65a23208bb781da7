package cli

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/cli/internal/app"
)

// crowd returns a document whose users can move only one by one. Under Restart
// that takes a destination with a large base and half the cost a user.
func crowd(resize string, users int) string {
	budget, green := 2*users+3, "perUser: {cpu: 2m}"
	if resize == "Restart" {
		budget, green = 6*users+2, fmt.Sprintf("perUser: {cpu: 1m}, base: {cpu: %dm}", 2*users)
	}
	return fmt.Sprintf(`{apiVersion: polypod.io/v1alpha1, kind: PolyPod, spec: {budget: {cpu: %dm}, resize: %s,
		versions: [{name: blue, perUser: {cpu: 2m}, users: %d}, {name: green, %s}]}}`, budget, resize, users, green)
}

// These are the JSON of the commands, as a program would read it.

type amounts struct{ MilliCPU, MemoryBytes int64 }

type capacityRow struct{ Steps, Users int64 }

type capacityReport struct {
	Users, Steps  int64
	Table         []capacityRow
	Peak, Classic amounts
	Saving        struct{ Memory float64 }
	MemoryKept    struct {
		Peak   amounts
		Saving struct{ Memory float64 }
		Users  int64
	}
}

type printedPlan struct {
	Feasible bool
	Users    int64
	Runs     []struct{ Count, Users int64 }
	Steps    []struct {
		Users          int64
		Peak, Headroom amounts
		Binds          string
	}
	Obstacle *struct {
		FewerUsers int64
		MoreBudget amounts
	}
}

func TestPlanJSON(t *testing.T) {
	for _, tc := range []struct {
		doc, flags string
		code       int
		want       string
	}{
		{shop("users: 18", "users: 13"), "", 0, "[6 6 1]"},
		{shop("users: 18", "users: 13"), "--step-size 5", 0, "[5 5 3]"},
		{shop("users: 18", "users: 13"), "--users 7", 0, "[6 1]"},
		{shop("users: 18", "users: 13"), "--steps 2,6,5", 0, "[2 6 5]"},
		{shop("users: 18", "users: 13"), "--steps 2,7,4", 3, "[]"},
		{shop("users: 18", "users: 0"), "", 0, "[]"},
		{shop() + "status: {versions: [{name: blue, users: 2}, {name: green, users: 16}]}", "", 0, "[1 1]"},
	} {
		var plan printedPlan
		offline(t, tc.doc, "plan", strings.Fields(tc.flags+" -o json")...).want(tc.code, `"steps"`, `"feasible"`).decode(&plan)
		var steps []int64
		for _, s := range plan.Steps {
			steps = append(steps, s.Users)
		}
		if fmt.Sprint(steps) != tc.want || plan.Feasible != (tc.code == 0) || plan.Feasible != (plan.Obstacle == nil) {
			t.Errorf("%q: %+v, want %s", tc.flags, plan, tc.want)
		}
	}
}

func TestPlanNamesTheResourceThatBinds(t *testing.T) {
	var plan printedPlan
	offline(t, shop("1Gi", "560Mi"), "plan", "-o", "json").want(0).decode(&plan)
	if s := plan.Steps[0]; s.Binds != "cpu" || s.Peak != (amounts{1730, 488 << 20}) || s.Headroom != (amounts{20, 8 << 20}) {
		t.Errorf("in 560Mi: %+v", s)
	}
	offline(t, shop("1Gi", "553Mi"), "plan").want(0, "20m/1Mi", "memory")
	offline(t, shop("1Gi", "552Mi"), "plan", "-o", "json").want(3, "of memory at its peak", "1Mi more memory").decode(&plan)
	if o := plan.Obstacle; o.FewerUsers != 1 || o.MoreBudget != (amounts{0, 1}) {
		t.Errorf("in 552Mi: %+v", o)
	}
}

// A long plan is printed as JSON in either format, with the same fields.
func TestLongPlanPrintsLikeAShortOne(t *testing.T) {
	var short, long, longYAML map[string]any
	offline(t, crowd("InPlace", 100), "plan", "--users", "1", "-o", "json").want(0).decode(&short)
	offline(t, crowd("InPlace", 100), "plan", "-o", "json").want(0).decode(&long)
	app.Must(yaml.Unmarshal([]byte(offline(t, crowd("InPlace", 100), "plan", "-o", "yaml").want(0).stdout), &longYAML))
	step := short["steps"].([]any)[0]
	short["users"], short["runs"], short["steps"] = 100.0, []any{map[string]any{"count": 100.0, "users": 1.0}}, []any{}
	for range 100 {
		short["steps"] = append(short["steps"].([]any), step)
	}
	if !reflect.DeepEqual(long, short) || !reflect.DeepEqual(longYAML, short) {
		t.Errorf("got %v\nand %v\nwant %v", long, longYAML, short)
	}
}

func TestLongPlanPrintsAsRuns(t *testing.T) {
	for _, resize := range []string{"InPlace", "Restart"} {
		if r := offline(t, crowd(resize, 5000), "plan").want(0, "takes 5000 steps of 1.", "1-5000"); len(r.stdout) > 300 {
			t.Errorf("too long:\n%s", r.stdout)
		}
	}
	r := offline(t, strings.Replace(crowd("InPlace", 90), "183m", "185m", 1), "plan", "--steps", strings.Repeat("1,2,", 29)+"1,2").
		want(0, "takes 60 steps", "…")
	if lines := strings.Count(r.stdout, "\n"); lines > 30 {
		t.Errorf("%d lines:\n%s", lines, r.stdout)
	}
}

func TestCapacityJSON(t *testing.T) {
	for flags, want := range map[string][2]int64{
		"": {18, 18}, "--max-steps 2": {12, 2}, "--step-size 4": {15, 4}, "--step-size 4 --max-steps 2": {8, 2},
	} {
		var report capacityReport
		offline(t, shop(), "capacity", strings.Fields(flags+" -o json")...).want(0).decode(&report)
		got := [2]int64{report.Users, report.Steps}
		if got != want || report.Table[len(report.Table)-1] != (capacityRow{want[1], want[0]}) {
			t.Errorf("%q: %+v, want users and steps %v", flags, report, want)
		}
	}
	offline(t, shop("1750m", "200m"), "capacity", "-o", "json").want(3, `"users": 0`, "not one user", "1m more cpu")
	offline(t, shop("InPlace", "Restart"), "capacity").want(0, "can hold 9 users", "It takes resize: InPlace to save")
}

func TestPlanningRefusesBadInput(t *testing.T) {
	for flags, want := range map[string]string{
		"--users 19":                `cannot move 19 users: "blue" has 18`,
		"--users 0":                 "1 or more",
		"--steps 5,,3":              "separated by commas",
		"--steps 5,3 --users 9":     "add up to 8 users, not 9",
		"--steps 1 --step-size 1":   "step-size",
		"--steps 99999999999999999": "give 1 to 1000000",
		"--to teal":                 "use one of: blue, green",
		"--to blue":                 "is the source too",
		"-o xml":                    "json or yaml",
		"other":                     "has default/shop",
	} {
		offline(t, shop(), "plan", strings.Fields(flags)...).want(2, want)
	}
	polypod(t, "", "plan", "--from", "blue", "--to", "green").want(2, "give a file with -f")
	polypod(t, "", "plan", "--from", "blue", "--to", "green", "-f", "absent.yaml").want(2, "absent.yaml: no such file")
}

func TestOnePolyPodIsChosenByName(t *testing.T) {
	two := shop() + "---\n" + shop("name: shop", "name: small", "users: 18", "users: 3")
	offline(t, two, "plan").want(2, "standard input has default/shop, default/small", "choose one")
	offline(t, two, "plan", "small").want(0, "1 step of 3")
}

func TestPlotWritesTheKindThatItsNameGives(t *testing.T) {
	for name, tc := range map[string]struct {
		doc, start string
		code       int
	}{"a.svg": {shop(), "<?xml", 0}, "b.PNG": {shop(), "\x89PNG", 0}, "stuck.svg": {shop("users: 18", "users: 19"), "<?xml", 3}} {
		path := filepath.Join(t.TempDir(), name)
		offline(t, tc.doc, "plot", "--out", path).want(tc.code, "wrote "+path)
		if data, err := os.ReadFile(path); !strings.HasPrefix(string(data), tc.start) {
			t.Errorf("%s starts with %.10q, %v", name, data, err)
		}
	}
	offline(t, shop(), "plot", "--out", "-").want(0, "18 users in 18 steps</text>")
	offline(t, shop(), "plot", "--out", "a.gif").want(2, ".svg or .png")
}

func TestFormulasPageShowsRealOutput(t *testing.T) {
	t.Chdir("..")
	page, err := os.ReadFile("docs/formulas.md")
	app.Must(err)
	examples := regexp.MustCompile("(?m)^\\$ polypod (.*)\n((?:[^$`].*\n|\n)*)").FindAllStringSubmatch(string(page), -1)
	if len(examples) < 3 {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		if r := polypod(t, "", strings.Fields(example[1])...); r.stdout+r.stderr != example[2] {
			t.Errorf("polypod %s prints:\n%s%s", example[1], r.stdout, r.stderr)
		}
	}
}

// BenchmarkPlannerCommands times whole commands, from reading to printing.
func BenchmarkPlannerCommands(b *testing.B) {
	for _, command := range []string{"plan", "plan -o json", "capacity"} {
		for _, resize := range []string{"InPlace", "Restart"} {
			for _, users := range []int{10_000, 100_000, 1_000_000} {
				b.Run(fmt.Sprintf("%s/%s/users=%d", command, resize, users), func(b *testing.B) {
					for b.Loop() {
						argv := strings.Fields("polypod " + command + " -f - --from blue --to green")
						if Main(argv, strings.NewReader(crowd(resize, users)), io.Discard, os.Stderr) != 0 {
							b.FailNow()
						}
					}
				})
			}
		}
	}
}

func TestCapacityCountsSharedAndKeptMemory(t *testing.T) {
	var report capacityReport
	offline(t, shop("1Gi", "640Mi"), "capacity", "-o", "json").want(0).decode(&report)
	// Each version is 16Mi and 24Mi a user, and 64Mi is shared.
	if report.Peak.MemoryBytes != (2*16+19*24+64)<<20 || report.Classic.MemoryBytes != 2*(16+18*24+64)<<20 ||
		report.Saving.Memory != 1-552.0/1024 {
		t.Errorf("got %+v", report)
	}
	kept := report.MemoryKept
	if kept.Peak != (amounts{1730, (2*(16+18*24) + 64) << 20}) || kept.Saving.Memory != 64.0/1024 || kept.Users != 11 {
		t.Errorf("if memory is kept: %+v", kept)
	}
	if out := offline(t, shop("InPlace", "Restart"), "capacity", "-o", "json").want(0).stdout; strings.Contains(out, "memoryKept") {
		t.Errorf("a replaced Pod keeps nothing, but it says %s", out)
	}
}

// Each remedy is read from the message and followed, as a user would.
func TestEveryRemedyOfPlanWorks(t *testing.T) {
	random, followed := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	for range 400 {
		cpu, memory, users := 300+random.IntN(900), 100+random.IntN(400), 1+random.IntN(12)
		versions := fmt.Sprintf("resize: %s, versions: [{name: green, base: {cpu: 50m, memory: 9Mi}, perUser: {cpu: %dm, memory: 21Mi}}, "+
			"{name: blue, perUser: {cpu: 60m, memory: %dMi}",
			[]string{"InPlace", "Restart"}[random.IntN(2)], 20+random.IntN(80), 5+random.IntN(30))
		moving, stepSize, form := 1+random.IntN(users), 1+random.IntN(4), random.IntN(4)
		plan := func(cpu, memory, users, moving int) result {
			var steps []string
			for left := moving; left > 0; left -= stepSize {
				steps = append(steps, strconv.Itoa(min(left, stepSize)))
			}
			flags := [][]string{
				nil, {"--users", strconv.Itoa(moving)}, {"--step-size", strconv.Itoa(stepSize)}, {"--steps", strings.Join(steps, ",")},
			}[form]
			return offline(t, fmt.Sprintf("{apiVersion: polypod.io/v1alpha1, kind: PolyPod, "+
				"spec: {budget: {cpu: %dm, memory: %dMi}, %s, users: %d}]}}",
				cpu, memory, versions, users), "plan", flags...)
		}
		refusal := plan(cpu, memory, users, moving).stderr
		offered := func(pattern string) (n int) {
			if match := regexp.MustCompile(pattern).FindStringSubmatch(refusal); match != nil {
				n, _ = strconv.Atoi(match[1])
				followed[pattern]++
			}
			return n
		}
		if refusal != "" {
			plan(cpu+offered(`(\d+)m more cpu`), memory+offered(`(\d+)Mi more memory`), users, moving).want(0)
		}
		if fewer := offered(`(\d+) users? fewer`); fewer > 0 {
			plan(cpu, memory, users-fewer, cmp.Or(offered(`moving the first (\d+)`), moving)).want(0)
		}
	}
	if len(followed) != 4 {
		t.Errorf("not every kind of remedy came up: %v", followed)
	}
}

func TestPlanCountsRestarts(t *testing.T) {
	tight := shop("memory: 1Gi", "memory: 560Mi")
	offline(t, tight, "plan").want(0, "up to 17 restarts")
	var plan struct{ Restarts int }
	if offline(t, tight, "plan", "-o", "json").want(0).decode(&plan); plan.Restarts != 17 {
		t.Errorf("the JSON has %d", plan.Restarts)
	}
}
