// Package specfile reads manifests as people save them: YAML or JSON, several in a file, or as a
// list that kubectl printed.
//
// Each file is parsed into a tree, which has the lines for messages and is held to some limits. The
// values are then read by the library that kubectl uses, and decoded by the API server's.
package specfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/validation"
)

// The sizes of the largest files.
const (
	// MaxManifestBytes has room for a whole namespace, or a chart with its CRDs.
	MaxManifestBytes = 64 << 20
	// MaxPolyPodBytes is for a file of lone PolyPods.
	MaxPolyPodBytes = 1 << 20
)

// Object is a Kubernetes object of any kind, with its values as kubectl would read them.
type Object struct {
	unstructured.Unstructured
	// Source says where the object is from: FILE:LINE, or a place such as "the cluster".
	Source string
	// Text has the object's comments and its order of fields, if it was a YAML document of its own.
	Text []byte
	// Ambiguities are the places where kubectl may not read what the author meant. Each says what is read.
	Ambiguities ErrorList

	file file
	// node is the object as it is written. It is nil for an object that is not from a file.
	node *yaml.Node
}

// IsOurs reports whether the object is meant as a set or a PolyPod. That takes in a slip in the
// kind or the group, which must not make a command pass the object over.
func (o *Object) IsOurs() bool {
	return strings.HasPrefix(o.GetAPIVersion(), v1alpha1.GroupVersion.Group) ||
		strings.EqualFold(o.GetKind(), v1alpha1.SetKind) || strings.EqualFold(o.GetKind(), v1alpha1.Kind)
}

// CheckType returns an error of package validation unless an object is of one of some kinds in PolyPod's API.
func CheckType(object *unstructured.Unstructured, kinds ...string) error {
	switch {
	case !slices.Contains(kinds, object.GetKind()):
		return validation.Invalid("kind", "%.40q is not known; write %s", object.GetKind(), strings.Join(kinds, " or "))
	case object.GetAPIVersion() != v1alpha1.GroupVersion.String():
		return validation.Invalid("apiVersion", "%.40q is not known; write %s", object.GetAPIVersion(), v1alpha1.GroupVersion)
	}
	return nil
}

// file is the name of a file, as messages give it.
type file string

// ReadObjects returns all the objects in a file, and in the lists that it has.
func ReadObjects(name string, r io.Reader, maxBytes int) (all []*Object, _ error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(maxBytes)+1))
	if err != nil {
		return nil, &Error{File: name, Problem: err.Error()}
	}
	if len(data) > maxBytes {
		problem := fmt.Sprintf("is larger than %d MiB; keep the application in a file of its own", maxBytes>>20)
		return nil, &Error{File: name, Problem: problem}
	}
	roots, err := file(name).parse(data)
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		objects, err := file(name).objects(root)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// parse returns the documents of a file that is within the limits.
func (f file) parse(data []byte) ([]*yaml.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{File: string(f), Problem: err.Error() + "; save the file as UTF-8 text"}
	}
	// YAML lets each document have a byte-order mark, as joined files do.
	data = bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n"))
	// The parser would take CRLF after a comment for an empty line, which parts the comment from its field.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	roots, notJSON := parseJSON(data)
	if notJSON == nil {
		return roots, nil // JSON has no aliases
	} else if notJSON.Problem == tooDeep {
		return nil, &Error{File: string(f), Line: notJSON.Line, Problem: tooDeep}
	}
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			return roots, checkLimits(f, roots)
		} else if err != nil {
			return nil, f.syntaxError(data, err, notJSON)
		}
		roots = append(roots, rootOf(&document))
	}
}

// rootOf returns a document's value, with the comments that stand apart above and below it.
func rootOf(document *yaml.Node) *yaml.Node {
	root := document.Content[0]
	if document.HeadComment != "" {
		root.HeadComment = document.HeadComment + "\n\n" + root.HeadComment
	}
	root.FootComment = strings.TrimSpace(root.FootComment + "\n" + document.FootComment)
	return root
}

// Print returns the text of a document, in the style of kubectl's.
func Print(root *yaml.Node) ([]byte, error) {
	keepBlocks(root)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

// objects returns the objects of one document. kubectl's library takes text, so the tree is printed for it.
func (f file) objects(root *yaml.Node) ([]*Object, error) {
	text, err := Print(root)
	if err != nil {
		return nil, f.errorAt(root, "", "%v", err)
	}
	var value any
	data, err := kubeyaml.YAMLToJSON(text)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		if bytes.Contains(text, []byte("{{")) || strings.Contains(err.Error(), "invalid map key") {
			return nil, f.errorAt(root, "", isTemplate)
		}
		return nil, f.errorAt(root, "", "%v", err)
	}

	objects, err := f.flatten(value, root, nil)
	// JSON has its keys in quotes.
	if isPlainDocument := len(objects) == 1 && objects[0].node == root && root.Content[0].Style == 0; isPlainDocument {
		objects[0].Text = text
	}
	return objects, err
}

// keepBlocks gives texts of several lines a style that the encoder writes without a change. It would add lines to a
// folded text, indent wrongly a text that begins with white space, and lengthen one that ends in an empty line
// by the empty line that it puts before a comment.
func keepBlocks(n *yaml.Node) {
	if n.Style&(yaml.FoldedStyle|yaml.LiteralStyle) != 0 {
		if n.Style = yaml.LiteralStyle; strings.TrimLeft(n.Value, " \t\n") != n.Value || strings.HasSuffix(n.Value, "\n\n") {
			n.Style = yaml.DoubleQuotedStyle
		}
	}
	for _, child := range n.Content {
		keepBlocks(child)
	}
}

// flatten returns an object, or the objects of a list. The API server leaves out their kind if
// their list implies it. n is the value as it is written.
func (f file) flatten(value any, n *yaml.Node, list *unstructured.Unstructured) (all []*Object, _ error) {
	n = resolve(n)
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		if len(n.Content) != len(value) {
			return nil, f.errorAt(n, "items", "is merged in from several places; write it once")
		}
		for i, item := range value {
			objects, err := f.flatten(item, n.Content[i], list)
			if err != nil {
				return nil, err
			}
			all = append(all, objects...)
		}
		return all, nil
	case map[string]any:
		object := unstructured.Unstructured{Object: value}
		if list != nil && object.GetKind() == "" {
			object.SetAPIVersion(list.GetAPIVersion())
			object.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		items, hasItems := value["items"]
		isList := hasItems && strings.HasSuffix(object.GetKind(), "List")
		switch err := f.checkNothingIsLost(n, isList); {
		case err != nil || len(value) == 0:
			return nil, err
		case isList:
			written, _ := lookup(n, "items")
			return f.flatten(items, written, &object)
		case object.GetKind() != "" && object.GetAPIVersion() != "":
			source := fmt.Sprintf("%s:%d", f, n.Line)
			return []*Object{{Unstructured: object, Source: source, Ambiguities: findAmbiguities(f, n), file: f, node: n}}, nil
		}
	}
	return nil, f.errorAt(n, "", "this is no Kubernetes object, as it lacks apiVersion or kind; add them, or remove it")
}

// checkNothingIsLost refuses a repeated key for which kubectl would drop whole objects, as it takes the last value.
func (f file) checkNothingIsLost(object *yaml.Node, isList bool) error {
	firstLines := map[string]int{}
	for _, e := range ownEntries(object) {
		name := e.key.Value
		switch line, isRepeated := firstLines[name]; {
		case isRepeated && slices.Contains([]string{"apiVersion", "kind"}, name):
			return f.errorAt(e.key, name, "is given twice, first on line %d; put a line of --- between two documents", line)
		case isRepeated && isList && name == "items":
			return f.errorAt(e.key, name, "is given twice, first on line %d; remove one", line)
		}
		firstLines[name] = e.key.Line
	}
	return nil
}
