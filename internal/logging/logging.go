// Package logging gives the daemons the same log flags.
package logging

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
)

// Options choose what is logged, and how.
type Options struct{ level, format string }

// AddFlags adds --log-level and --log-format.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.level, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&o.format, "log-format", "text", "text or json")
}

// New returns a logger that writes to standard error.
func (o *Options) New() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(o.level)); err != nil {
		return nil, fmt.Errorf("--log-level: unknown level %q; use debug, info, warn or error", o.level)
	}
	switch opts := (&slog.HandlerOptions{Level: level}); o.format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, opts)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, opts)), nil
	}
	return nil, fmt.Errorf("--log-format: unknown format %q; use text or json", o.format)
}
