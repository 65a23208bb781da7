// Package docs checks that the manual holds together.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

var (
	repository = os.DirFS("../..")

	codeBlock   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // with no colon, it leads into the repository
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := fs.Glob(repository, pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("%s matches %v: %v", pattern, names, err)
	}
	return names
}

func manual(t *testing.T) []string { return append(glob(t, "docs/*.md"), glob(t, "docs/*/*.md")...) }

func pages(t *testing.T) []string {
	return slices.Concat(manual(t), glob(t, "*.md"), glob(t, "examples/*.md"))
}

func prose(t *testing.T, page string) string { return codeBlock.ReplaceAllString(read(t, page), "") }

// anchors returns those of a page's headings, as GitHub makes them.
func anchors(t *testing.T, page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func TestREADMEListsEveryPage(t *testing.T) {
	_, index, _ := strings.Cut(read(t, "README.md"), "\n## Documentation\n")
	for _, page := range manual(t) {
		if !strings.Contains(index, "]("+page+")") {
			t.Errorf("%s is missing", page)
		}
	}
}

func TestIndexListsEveryExample(t *testing.T) {
	index := read(t, "examples/README.md")
	for _, example := range append(glob(t, "examples/*"), glob(t, "examples/hello/*.yaml")...) {
		name := strings.TrimPrefix(example, "examples/")
		if name != "README.md" && !strings.Contains(index, "]("+name+")") && !strings.Contains(index, "]("+name+"/") {
			t.Errorf("%s is missing", name)
		}
	}
}

// Root often has no sudo, as in a container.
func TestNoCommandNeedsSudo(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range codeBlock.FindAllString(read(t, page), -1) {
			if strings.Contains(block, "sudo") {
				t.Errorf("%s:\n%s", page, block)
			}
		}
	}
}

func TestEveryAlertHasARunbook(t *testing.T) {
	const page = "docs/runbooks.md"
	var alerts []string
	for _, name := range glob(t, "deploy/chart/files/*alerts.yaml") {
		var file struct {
			Groups []struct {
				Rules []struct {
					Alert               string
					Labels, Annotations map[string]string
				}
			}
		}
		if err := yaml.Unmarshal([]byte(read(t, name)), &file); err != nil {
			t.Fatal(err)
		}
		for _, group := range file.Groups {
			for _, rule := range group.Rules {
				anchor := strings.ToLower(rule.Alert)
				alerts = append(alerts, anchor)
				if url := rule.Annotations["runbook_url"]; url != page+"#"+anchor {
					t.Errorf("%s links to %q", rule.Alert, url)
				}
				section := "### " + anchor + "\n\n**" + rule.Labels["severity"] + ".**"
				if !strings.Contains(strings.ToLower(read(t, page)), section) {
					t.Errorf("%s has no section %q", page, section)
				}
			}
		}
	}
	for _, anchor := range anchors(t, page) {
		if strings.HasPrefix(anchor, "polypod") && !slices.Contains(alerts, anchor) {
			t.Errorf("%s has a section for %s, which is no alert", page, anchor)
		}
	}
}
