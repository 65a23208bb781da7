package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
)

// statusReport is what "status" prints, in any format.
type statusReport struct {
	release.Status
	Estimate *release.Estimate `json:"estimate,omitempty"`
	// Next is what a person should do.
	Next string `json:"next,omitempty"`

	name string
	time time.Time
}

func newStatusReport(a *app.App, r release.Resource, estimator *release.Estimator, now time.Time) statusReport {
	s := r.Status(now)
	return statusReport{s, estimator.Estimate(r, s, now), r.Next(s, a.Program), r.String(), now}
}

// Status returns "polypod status".
func Status(a *app.App) *cobra.Command {
	var watch bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "status NAME", SuggestFor: []string{"rollout"},
		Short: "Show how far a release has come, and what it waits for",
		Long: "Show the release of a PolyPodSet or a lone PolyPod as a tree: its revisions with their tenants and Pods, the open step\n" +
			"with its check, and each replica's budget. Below that are what it waits for, and what to do.\n\n" +
			"With --watch it follows the release to its end, and in a pipe prints a line for each state that lasts a second.\n" +
			"It then exits 0 if the release is done, 3 if that has stalled, was rolled back or was overtaken by another edit,\n" +
			"and 1 after --timeout.",
		Example: "  polypod status shop\n" +
			"  kubectl apply -f shop.yaml && polypod status shop --watch --timeout 30m",
		Args: app.OneName(true), ValidArgsFunction: a.CompleteInCluster,
		RunE: a.Run(func(ctx context.Context, args []string) error {
			switch {
			case timeout < 0 || timeout > 0 && !watch:
				return exit.BadInput("--timeout: give a time such as 30m, together with --watch")
			case watch:
				return watchStatus(ctx, a, args, timeout)
			}
			r, err := findOne(ctx, a, args)
			if err != nil {
				return err
			}
			report := newStatusReport(a, r, &release.Estimator{}, time.Now())
			return a.Print(report, func(t *output.Table) { drawStatus(t, report, a.Format == output.Wide) })
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the release until it is done, stalled or rolled back")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up watching after this long (default: never)")
	return a.AddOutput(a.WithCluster(cmd), output.Wide)
}

var errTimedOut = errors.New("--timeout has passed")

func watchStatus(ctx context.Context, a *app.App, args []string, timeout time.Duration) error {
	ctx, stop := app.Interruptible(ctx)
	defer stop()
	if timeout > 0 {
		ctx, stop = context.WithTimeoutCause(ctx, timeout, errTimedOut)
		defer stop()
	}
	c, target, err := a.Scope(args)
	if err != nil {
		return err
	}
	feed, err := c.Watch(ctx)
	if err != nil {
		return err
	}
	view := newStatusView(a)
	first, last, err := follow(ctx, a, feed, target, view)
	if err := cmp.Or(view.close(), err); err != nil {
		return err
	}
	switch last.Outcome {
	case release.Released:
		if dropped := last.Dropped(first.Status); len(dropped) > 0 {
			return exit.Unreleased("%s was edited again, and is Ready without %s, which was being released",
				last.name, strings.Join(dropped, " and "))
		}
		return nil
	case release.RolledBack:
		return exit.Unreleased("%s was rolled back", last.name)
	case release.Stalled:
		return exit.Unreleased("%s has stalled, with the reason %s", last.name, last.State)
	}
	cause := context.Cause(ctx)
	if !errors.Is(cause, errTimedOut) {
		cause = errors.New("it was interrupted")
	}
	return fmt.Errorf("stopped watching %s, as %w; its release is not affected", last.name, cause)
}

// follow shows a release until it has an outcome or ctx ends, and returns the first and the last that it showed.
func follow(
	ctx context.Context, a *app.App, feed *cluster.Feed, target cluster.Target, view statusView,
) (first, last statusReport, _ error) {
	var estimator release.Estimator
	tick := time.NewTicker(time.Second) // the estimate moves with the clock
	defer tick.Stop()
	for isTold := false; ; {
		found, err := feed.Snapshot().Find(target)
		if err != nil && last.name == "" {
			return first, last, err
		} else if err != nil || found[0].Meta().DeletionTimestamp != nil {
			return first, last, fmt.Errorf("%s was deleted", cmp.Or(last.name, target.Name))
		}
		r, err := app.OnlyOne(found)
		if err != nil {
			return first, last, err
		}
		last, target.Kind = newStatusReport(a, r, &estimator, time.Now()), r.Kind()
		if first.name == "" {
			first = last
		}
		if err := cmp.Or(view.show(last, feed.Problem()), checkFeed(a, feed, &isTold)); err != nil || last.Outcome != release.Progressing {
			return first, last, err
		}
		select {
		case <-ctx.Done():
			return first, last, nil
		case <-feed.Changed:
		case <-tick.C:
		}
	}
}
