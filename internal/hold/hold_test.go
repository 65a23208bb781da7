package hold

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
)

type hook struct{ hasEnded bool }

func (h *hook) Close() error {
	h.hasEnded = true
	return nil
}

func TestAnchorOutlastsItsMembers(t *testing.T) {
	for _, c := range []struct {
		events                       string
		hookHasEnded, anchorHasEnded bool
	}{
		{events: "hook"},
		{events: "release hook"},
		{events: "hook release", hookHasEnded: true},
		{events: "hook release term", hookHasEnded: true, anchorHasEnded: true},
		{events: "hook release hook term"},
		{events: "hook term"},
		{events: "hook term release", hookHasEnded: true, anchorHasEnded: true},
		{events: "release term"},
		{events: "term release", anchorHasEnded: true},
	} {
		t.Run(c.events, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				signals, hooks, latest, hasEnded := make(chan os.Signal, 2), make(chan io.Closer), &hook{}, false
				go func() {
					wait(signals, hooks, io.Discard)
					hasEnded = true
				}()
				for event := range strings.FieldsSeq(c.events) {
					if event == "hook" {
						latest = &hook{}
						hooks <- latest
					} else {
						signals <- map[string]os.Signal{"term": syscall.SIGTERM, "release": syscall.SIGUSR1}[event]
					}
					synctest.Wait()
				}
				if latest.hasEnded != c.hookHasEnded || hasEnded != c.anchorHasEnded {
					t.Errorf("the hook has ended: %v, and the anchor: %v", latest.hasEnded, hasEnded)
				}
				signals <- syscall.SIGTERM
				signals <- syscall.SIGUSR1
			})
		})
	}
}
