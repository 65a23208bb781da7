// Package charge makes the shared cgroup pay for a member's libraries.
//
// The kernel bills a page to whoever reads it first, which for a library is
// the runtime that unpacked it. Before a member runs, a helper process inside
// the shared cgroup drops the files from the page cache and reads them again.
// Pages that some process maps cannot be dropped, and stay where they are.
//
// The helper parses files from an untrusted image, so it is a separate
// process that can be killed, and that runs as nobody with no capability.
package charge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	nobody = 65534
	// helperName is the argv[0] by which the helper knows itself.
	helperName = "polypod-charge"
	// rootFD is where the helper finds the container's root directory.
	rootFD = 3
)

// Job says what to charge. Paths are inside the container.
type Job struct {
	// Args, Env and Dir are those of the container's process.
	Args, Env []string
	Dir       string
	// Globs are from the spec, and Files were seen shared.
	Globs, Files []string
	// Bytes is how much page cache the cgroup may hold.
	Bytes int64
}

// Cgroup is the cgroup to charge.
type Cgroup interface {
	Enter(pid int) error
	// Trim evicts what page cache it holds beyond bytes, as far as it can, and
	// returns how much is left.
	Trim(ctx context.Context, bytes int64) (int64, error)
}

// Result is what the helper did.
type Result struct {
	// Files and Bytes are what it loaded.
	Files int
	Bytes int64
	// InUse is how many files it left alone because a process maps them.
	InUse int
	// Skipped is how many did not fit, or could not be read.
	Skipped int
	// Finished is false if it ran out of time.
	Finished bool
}

// OpenRoot opens a container's root directory for Run.
func OpenRoot(path string) (*os.File, error) {
	return os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
}

// Run charges the files of a container. When ctx ends, it kills the helper and
// returns what that had done.
func Run(ctx context.Context, root *os.File, job Job, shared Cgroup) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Dir = []string{helperName}, []string{"GOMAXPROCS=1"}, "/"
	cmd.ExtraFiles = []*os.File{root}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return Result{}, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return Result{}, err
	}
	if err := cmd.Start(); err != nil {
		return Result{}, fmt.Errorf("start the helper: %w", err)
	}
	// A helper stuck in the kernel on a slow disk outlives its SIGKILL, so
	// nothing here waits for it to end.
	defer func() { go cmd.Wait() }() //nolint:errcheck // its output tells all
	context.AfterFunc(ctx, func() { stdin.Close(); stdout.Close() })

	if err := shared.Enter(cmd.Process.Pid); err != nil {
		return Result{}, err
	}
	job.Env = loaderEnv(job.Env) // the rest may be secrets
	result, err := converse(ctx, json.NewEncoder(stdin), json.NewDecoder(stdout), job, shared)
	if ctx.Err() != nil {
		return result, nil
	}
	return result, err
}

// converse talks to the helper in lines of JSON. The helper gets the job, and
// says how much it wants to load. It then gets the room that there is, and
// sends a Result after each file.
func converse(ctx context.Context, to *json.Encoder, from *json.Decoder, job Job, shared Cgroup) (result Result, err error) {
	const ended = "the helper ended early: %w"
	var wanted int64
	if err := cmp.Or(to.Encode(job), from.Decode(&wanted)); err != nil {
		return result, fmt.Errorf(ended, err)
	}
	// The files of retired versions would otherwise hold their room for good.
	var room int64
	if wanted > 0 {
		held, err := shared.Trim(ctx, max(0, job.Bytes-wanted))
		if err != nil {
			return result, fmt.Errorf("make room: %w", err)
		}
		room = job.Bytes - held
	}
	for err = to.Encode(room); err == nil; {
		if err = from.Decode(&result); result.Finished {
			return result, nil
		}
	}
	return result, fmt.Errorf(ended, err)
}
