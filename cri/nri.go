package cri

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/containerd/nri/pkg/stub"

	"github.com/polypod/polypod/internal/labels"
)

// ServeNRI registers hooks with the runtime and serves them until ctx ends or
// the connection breaks; it does not reconnect. It calls ready once the
// runtime has synchronized the plugin.
func ServeNRI(ctx context.Context, socket string, hooks Hooks, log *slog.Logger, ready func()) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return fmt.Errorf("connect to NRI: %w", err)
	}
	defer conn.Close()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s, err := stub.New(&plugin{hooks: hooks, synced: ready},
		// NRI orders plugins by index; a late one sees what the others asked for.
		stub.WithPluginName(labels.Plugin), stub.WithPluginIdx("90"),
		stub.WithConnection(watchedConn{conn, cancel}), stub.WithLogger(nriLog{log}), stub.WithOnClose(func() {}))
	if err != nil {
		return err
	}
	// Run can block for good if the runtime dies while it is configuring the
	// plugin, so wait on the connection instead.
	go func() { cancel(s.Run(ctx)) }()
	<-ctx.Done()
	return context.Cause(ctx)
}

// ErrFrozen is the error of a runtime that waits to register some NRI plugin. No container can start
// or stop until those that were being stopped before have exited.
var ErrFrozen = errors.New("the runtime is frozen")

// registrationTimeout is how long a runtime waits for a plugin that has connected to give its name.
const registrationTimeout = 5 * time.Second

// ProbeNRI fails with ErrFrozen if the runtime takes no connection from a plugin, as it serves one
// at a time. The probe hangs up without registering, which could itself freeze the runtime.
func ProbeNRI(socket string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(registrationTimeout+time.Second)), conn.CloseWrite()); err != nil {
		return err
	}
	if _, err = io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrFrozen
	}
	return err
}

// watchedConn reports the first failed read.
type watchedConn struct {
	net.Conn
	broken func(error)
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.broken(fmt.Errorf("the NRI connection closed: %w", err))
	}
	return n, err
}

// nriLog sends the stub's messages to slog. Its chatter is for debugging only.
type nriLog struct{ log *slog.Logger }

func (l nriLog) Debugf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func (l nriLog) Infof(ctx context.Context, format string, args ...any) {
	l.Debugf(ctx, format, args...)
}

func (l nriLog) Warnf(ctx context.Context, format string, args ...any) {
	l.log.WarnContext(ctx, fmt.Sprintf(format, args...))
}

func (l nriLog) Errorf(ctx context.Context, format string, args ...any) {
	l.log.ErrorContext(ctx, fmt.Sprintf(format, args...))
}
