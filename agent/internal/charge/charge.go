// Package charge makes the shared cgroup pay for a member's libraries.
//
// The kernel bills a page to whoever reads it first, which for a library is
// the runtime that unpacked it. Before a member runs, a helper process inside
// the shared cgroup drops the files from the page cache and reads them again.
// Pages that some process maps cannot be dropped, and stay where they are.
//
// The helper parses files from an untrusted image, so it is a separate
// process that can be killed, and that runs as nobody.
package charge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Timeout is how long a container's start may wait for its helper.
const Timeout = 250 * time.Millisecond

const (
	nobody = 65534
	// helperName is the argv[0] by which the helper knows itself.
	helperName = "polypod-charge"
	// rootFD is where the helper finds the container's root directory.
	rootFD = 3
)

// Job says what to charge. Paths are inside the container.
type Job struct {
	// Files and Globs come first, then the entry point's libraries, then itself.
	Files, Globs []string
	// Command, Env and Dir are those of the container's process.
	Command string
	Env     []string
	Dir     string
	// Bytes is how much page cache the cgroup may hold.
	Bytes int64
}

// Cgroup is the cgroup to charge.
type Cgroup interface {
	Enter(pid int) error
	// CacheBytes returns the page cache that it holds.
	CacheBytes() (int64, error)
}

// Result is what the helper did.
type Result struct {
	// Files is how many were read, and Bytes how much of them was newly charged.
	Files int
	Bytes int64
	// Skipped is how many did not fit, or could not be read.
	Skipped int
	// Finished is false if the helper ran out of time.
	Finished bool
}

// Run charges the files of the container whose root directory is root. When
// ctx ends, it kills the helper and returns what that had done.
//
// The two talk in lines of JSON. The helper gets the job, drops the files and
// sends a Result. It then gets the room that is left in the cgroup, which the
// drop may have raised, and sends a Result after each file that it reads.
func Run(ctx context.Context, root string, job Job, shared Cgroup) (Result, error) {
	rootDir, err := os.OpenFile(root, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return Result{}, err
	}
	defer rootDir.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Dir = []string{helperName}, []string{"GOMAXPROCS=1"}, "/"
	cmd.ExtraFiles = []*os.File{rootDir}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: nobody, Gid: nobody},
		// Without this one, mincore reports every page of another's file as cached.
		AmbientCaps: []uintptr{unix.CAP_FOWNER},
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
	result, err := converse(json.NewEncoder(stdin), json.NewDecoder(stdout), job, shared)
	if err != nil && ctx.Err() == nil {
		return result, fmt.Errorf("the helper ended early: %w", err)
	}
	return result, nil
}

func converse(to *json.Encoder, from *json.Decoder, job Job, shared Cgroup) (result Result, err error) {
	if err := cmp.Or(to.Encode(job), from.Decode(&result)); err != nil {
		return result, err
	}
	cached, err := shared.CacheBytes()
	if err == nil {
		err = to.Encode(job.Bytes - cached)
	}
	for err == nil && !result.Finished {
		err = from.Decode(&result)
	}
	return result, err
}
