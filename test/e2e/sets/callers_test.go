//go:build e2e && long

package sets

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
)

// caller is a tenant, or the unnamed users, under constant load.
type caller struct {
	*lab.Load
	ask func() (answer, error)

	mu sync.Mutex
	// heard has each answer's version, or the first word of its error, such as 500.
	heard []string
	first map[string]time.Time
}

// callers has those of a set by tenant. The unnamed users have no name.
type callers map[string]*caller

// openForCallers creates the set, and returns once everyone has had an answer.
func (s *set) openForCallers(t *testing.T) callers {
	t.Helper()
	s.create(t)
	s.awaitState(t, v1alpha1.ReasonRunning)
	all := callers{}
	for _, tenant := range s.Spec.Tenants {
		all[tenant.Name] = s.call(t, tenant)
	}
	if s.Spec.Versions[0].Users > 0 {
		all[""] = s.call(t, v1alpha1.Tenant{})
	}
	return all
}

// call waits for a first answer, which it keeps with all that follow.
func (s *set) call(t *testing.T, tenant v1alpha1.Tenant) *caller {
	t.Helper()
	c := &caller{ask: s.clientOf(t, tenant), first: map[string]time.Time{}}
	lab.Eventually(t, tenant.Name+" has a route", func() error {
		a, err := c.ask()
		if err == nil {
			c.note(a, nil)
		}
		return err
	})
	c.Load = lab.Repeat(t, 100*time.Millisecond, func(int) error {
		a, err := c.ask()
		c.note(a, err)
		return err
	})
	return c
}

func (c *caller) note(a answer, err error) {
	word := strings.TrimPrefix(a.text, "hello from ")
	if err != nil {
		word, _, _ = strings.Cut(err.Error(), " ")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heard = append(c.heard, word); c.first[word].IsZero() {
		c.first[word] = time.Now()
	}
}

func (c *caller) firstHeard(word string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first[word]
}

// forget returns what has been heard since it was last called.
func (c *caller) forget() (heard []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	heard, c.heard = c.heard, nil
	return heard
}

// wantOnly waits for some more answers, which must all be of a version.
func (c *caller) wantOnly(t *testing.T, version string) {
	t.Helper()
	const more = 12
	var heard []string
	from := -1
	lab.Eventually(t, "there are more answers", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if from < 0 {
			from = len(c.heard)
		}
		if heard = slices.Clone(c.heard[from:]); len(heard) < more {
			return fmt.Errorf("there are %d", len(heard))
		}
		return nil
	})
	if tally(heard)[version] != len(heard) {
		t.Errorf("the answers are %v, want %s", tally(heard), version)
	}
}

// wantRuns checks what each has heard since the last check, with repeats left out.
func (all callers) wantRuns(t *testing.T, want map[string]string) {
	t.Helper()
	for name, c := range all {
		if got := strings.Join(slices.Compact(c.forget()), " "); got != want[name] {
			t.Errorf("%s has heard %q, want %q", name, got, want[name])
		}
	}
}

func tally(words []string) map[string]int {
	counts := map[string]int{}
	for _, word := range words {
		counts[word]++
	}
	return counts
}
