package background

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
)

// Repeat does some work now and at each interval, until ctx ends. It logs each failure with a message.
func Repeat(ctx context.Context, interval time.Duration, work func(context.Context) error, message string) {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := work(ctx); err != nil && ctx.Err() == nil {
			ctrl.Log.Error(err, message)
		}
	}, interval)
}
