package specfile

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
)

// maxVisits bounds the work that aliases can make of a small file.
const maxVisits = 2_000_000

// maxFaults is where reading stops: such a file is most likely of another kind.
const maxFaults = 100

// decoder reads one file.
type decoder struct {
	file      string
	runnable  bool
	documents []*Document
	faults    errorList
	visits    int
	// stopped is set once the rest of the file is to be passed over.
	stopped bool

	// These are by field path, in the document that is being read.
	lines      map[string]int
	unreadable []string
	// steps is that document's spec.steps, if it has any.
	steps *yaml.Node
}

// record notes the faults in err. One that aliases repeat is noted once.
func (d *decoder) record(err error) {
	for _, e := range Errors(err) {
		if d.stopped || slices.ContainsFunc(d.faults, func(o *Error) bool { return e.at != nil && o.at == e.at && o.Problem == e.Problem }) {
			continue
		}
		if len(d.faults) == maxFaults {
			e, d.stopped = &Error{File: d.file, Line: e.Line, Problem: "has too many errors to check any further"}, true
		}
		d.faults = append(d.faults, e)
	}
}

// isUnreadable reports whether any part of a top-level field failed to decode.
func (d *decoder) isUnreadable(field string) bool {
	return slices.ContainsFunc(d.unreadable, func(path string) bool { return strings.HasPrefix(path, field) })
}

func (d *decoder) fail(at *yaml.Node, field, format string, args ...any) error {
	return &Error{File: d.file, Line: at.Line, Field: field, Problem: fmt.Sprintf(format, args...), at: at}
}

func (d *decoder) spend(n *yaml.Node) error {
	if d.visits += 1 + len(n.Content); d.visits > maxVisits {
		err := d.fail(n, "", "its aliases expand too far; write the values out")
		d.record(err)
		d.stopped = true
		return err
	}
	return nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, and then those that it merges in.
func (d *decoder) entries(n *yaml.Node, path string, depth int) ([]entry, error) {
	if n.Kind != yaml.MappingNode || depth > 16 {
		return nil, d.fail(n, path, "must be a set of fields, as in {name: value}")
	}
	if err := d.spend(n); err != nil {
		return nil, err
	}
	var all []entry
	var merges []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch line, twice := seen[key.Value]; {
		case twice && path == "" && (key.Value == "apiVersion" || key.Value == "kind"):
			return nil, d.fail(key, key.Value, "is given twice, first on line %d; put a line of --- between two documents", line)
		case twice:
			return nil, d.fail(key, join(path, fmt.Sprintf("%.40s", key.Value)), "is given twice, first on line %d; remove one", line)
		case key.ShortTag() != "!!merge":
			all = append(all, entry{key, pair[1]})
		case value.Kind == yaml.SequenceNode:
			merges = value.Content
		default:
			merges = []*yaml.Node{value}
		}
		seen[key.Value] = key.Line
	}
	for _, merge := range merges {
		more, err := d.entries(resolve(merge), path, depth+1)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if _, overridden := seen[e.key.Value]; !overridden {
				all, seen[e.key.Value] = append(all, e), e.key.Line
			}
		}
	}
	return all, nil
}

// decode fills out from n, and records its faults. The types of package
// v1alpha1 are the schema.
func (d *decoder) decode(n *yaml.Node, out reflect.Value, path string) {
	d.lines[path] = n.Line
	if path == stepsField {
		d.steps = resolve(n)
	}
	if d.stopped || !needed.MatchString(path) {
		return
	}
	if err := d.decodeValue(n, out, path); err != nil {
		d.record(err)
		d.unreadable = append(d.unreadable, path)
	}
}

func (d *decoder) decodeValue(n *yaml.Node, out reflect.Value, path string) error {
	if n = resolve(n); isNull(n) {
		// An unset variable in a template must not make a version free.
		if strings.HasSuffix(path, ".cpu") || strings.HasSuffix(path, ".memory") {
			return d.fail(n, path, "has no value; give one, or remove the field")
		}
		return nil
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	var problem error
	switch target := out.Addr().Interface().(type) {
	case *resource.Quantity:
		*target, problem = parseQuantity(n, strings.HasSuffix(path, "cpu"))
	case *int64:
		*target, problem = parseCount(n)
	case *v1alpha1.Resize:
		*target, problem = parseMode(n, v1alpha1.InPlace, v1alpha1.Restart)
	case *v1alpha1.CPULending:
		*target, problem = parseMode(n, v1alpha1.CPULendingNever, v1alpha1.CPULendingIdle)
	case *string:
		*target, problem = scalar(n)
	default:
		if out.Kind() == reflect.Slice {
			return d.decodeList(n, out, path)
		}
		if perUser, ok := target.(*v1alpha1.Resources); ok && strings.HasSuffix(path, ".perUser") {
			// Zero is printed as {}, which must not read back as missing.
			perUser.CPU.Format = resource.DecimalSI
		}
		return d.decodeFields(n, out, path)
	}
	if problem != nil {
		return d.fail(n, path, "%v", problem)
	}
	return nil
}

// needed matches the fields that the agent and the planner use. The others are
// checked for their spelling only.
var needed = regexp.MustCompile(`^(|apiVersion|kind|metadata(\.name|\.namespace)?` +
	`|spec(\.(budget.*|sharedMemory|sharedFiles.*|resize|reserveStep|cpuLending))?` +
	`|(spec|status\.accepted)\.versions(\[\d+\](\.(name|base.*|perUser.*|users))?)?` +
	`|status(\.accepted|\.versions(\[\d+\](\.name|\.users)?)?)?)$`)

func (d *decoder) decodeList(n *yaml.Node, out reflect.Value, path string) error {
	if n.Kind != yaml.SequenceNode {
		return d.fail(n, path, "must be a list; start each item with \"- \"")
	}
	if len(n.Content) > 2*costmodel.MaxVersions {
		return d.fail(n, path, "has %d items; give %d at most", len(n.Content), costmodel.MaxVersions)
	}
	out.Set(reflect.MakeSlice(out.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		d.decode(item, out.Index(i), fmt.Sprintf("%s[%d]", path, i))
	}
	return nil
}

func (d *decoder) decodeFields(n *yaml.Node, out reflect.Value, path string) error {
	entries, err := d.entries(n, path, 0)
	if err != nil {
		return err
	}
	fields := fieldsOf(out)
	hasUnknown := false
	for i, e := range entries {
		name := e.key.Value
		field, known := fields[name]
		switch {
		case d.stopped:
			return nil
		case known:
			d.decode(e.value, field, join(path, name))
		case strings.HasPrefix(path, "status") && !misspelt(name, path, fields, entries): // a newer release may add to it
		case path == "" && (strings.HasPrefix(name, "x-") || strings.HasPrefix(name, ".")): // free for YAML anchors
		case i > 0 && isNull(e.value) && name != "" && '0' <= name[0] && name[0] <= '9':
			// In {cpu: 1,75} the comma ends the value, and 75 becomes a key.
			before := entries[i-1]
			d.record(d.fail(e.key, join(path, before.key.Value), "%v", commaError(resolve(before.value).Value+","+name)))
			d.unreadable = append(d.unreadable, join(path, before.key.Value))
		case strings.Contains(name, ":") && isNull(e.value): // {cpu:90m} is one key
			d.record(d.fail(e.key, path, "%.40q needs a space after its colon", name))
			hasUnknown = true
		default:
			d.record(d.fail(e.key, join(path, fmt.Sprintf("%.40s", name)), "unknown field; %s", suggest(name, slices.Sorted(maps.Keys(fields)))))
			hasUnknown = true
		}
	}
	for name := range fields {
		// An unknown field may have been meant for any that is absent.
		if field := join(path, name); hasUnknown && d.lines[field] == 0 {
			d.unreadable = append(d.unreadable, field)
		}
	}
	return nil
}

// misspelt reports whether name stands in for a needed field that entries lack.
func misspelt(name, path string, fields map[string]reflect.Value, entries []entry) bool {
	meant, ok := nearest(name, slices.Sorted(maps.Keys(fields)))
	return ok && needed.MatchString(join(path, meant)) && !slices.ContainsFunc(entries, func(e entry) bool { return e.key.Value == meant })
}

// fieldsOf returns a struct's fields by their JSON names.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = value
		} else if field.Anonymous {
			maps.Copy(fields, fieldsOf(value))
		}
	}
	return fields
}

// suggest names the choice that word is a slip for, or else all of them.
func suggest(word string, choices []string) string {
	if best, ok := nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// nearest returns the choice most like word, and whether word is a slip for it.
func nearest(word string, choices []string) (string, bool) {
	plain := strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(fmt.Sprintf("%.40s", word)))
	distance := func(choice string) int { return levenshtein.ComputeDistance(plain, strings.ToLower(choice)) }
	best := slices.MinFunc(choices, func(a, b string) int { return distance(a) - distance(b) })
	return best, distance(best) <= min(2, len(best)/2) || len(plain) >= 3 && strings.HasPrefix(strings.ToLower(best), plain)
}
