package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Daemon is a process that a test can stop and start again. It is killed when
// the test ends, and the end of its log is shown if the test failed.
type Daemon struct {
	// Args is the command, and may be changed between starts.
	Args []string
	// Env is added to the environment.
	Env []string

	t T
	// machine is where it runs, if that is not the lab itself.
	machine *Machine
	log     string
	cmd     *exec.Cmd
	done    chan struct{}
}

// StartDaemon starts a command.
func StartDaemon(t T, args ...string) *Daemon {
	t.Helper()
	d := NewDaemon(t, args...)
	d.Start()
	return d
}

// Tail returns the last lines of a log, with the long ones cut short.
func Tail(log string, lines int) string {
	all := strings.Split(strings.TrimSpace(log), "\n")
	all = all[max(0, len(all)-lines):]
	for i, line := range all {
		all[i] = line[:min(len(line), 400)]
	}
	return strings.Join(all, "\n")
}

// NewDaemon returns a command that has not been started.
func NewDaemon(t T, args ...string) *Daemon {
	d := &Daemon{Args: args, t: t, log: filepath.Join(TempDir(t), "log")}
	t.Cleanup(func() {
		d.Stop(syscall.SIGKILL)
		log := d.Log()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", filepath.Base(d.Args[0]), Tail(log, 15))
		}
		if _, race, found := strings.Cut(log, "WARNING: DATA RACE"); found {
			t.Fatalf("a data race in %s:%.6000s", d.Args[0], race)
		}
	})
	return d
}

// Start starts the process again.
func (d *Daemon) Start() {
	d.t.Helper()
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Check(d.t, err)
	defer log.Close()
	cmd, done := exec.Command(d.Args[0], d.Args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	// The race detector would otherwise wait a second at every exit.
	cmd.Env = append(append(os.Environ(), d.Env...), "GORACE=atexit_sleep_ms=0")
	if d.machine != nil {
		Check(d.t, d.machine.start(cmd))
	} else {
		Check(d.t, cmd.Start())
	}
	d.cmd, d.done = cmd, done
	go func() {
		_ = cmd.Wait() // Stop reports the exit code
		close(done)
	}()
}

// Stop sends a signal, waits for the process to end, and returns its exit code.
func (d *Daemon) Stop(signal syscall.Signal) int {
	if d.cmd == nil {
		return -1
	}
	_ = d.cmd.Process.Signal(signal) // it may have ended already
	<-d.done
	return d.cmd.ProcessState.ExitCode()
}

// PID returns the process's id.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Log returns all that it has printed.
func (d *Daemon) Log() string {
	data, _ := os.ReadFile(d.log) // before the first start there is none
	return string(data)
}

// Await waits until condition holds, and fails at once if the process ends.
func (d *Daemon) Await(what string, condition func() error) {
	d.t.Helper()
	Eventually(d.t, what, func() error {
		select {
		case <-d.done:
			d.t.Fatalf("waiting until %s: it ended with %v", what, d.cmd.ProcessState)
		default:
		}
		return condition()
	})
}
