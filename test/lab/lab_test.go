package lab

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const occupantEnv = "LAB_TEST_OCCUPANT"

func TestMain(m *testing.M) {
	if os.Getenv(occupantEnv) == "" {
		os.Exit(m.Run())
	}
	Program("occupant", func(t T) {
		StartRuntime(t, RuntimeOptions{}).Run(PodSpec{Name: "pod"})
		fmt.Println("running")
		select {}
	})
}

// traces returns what the lab of a process has on the machine, and the
// processes in it.
func traces(t *testing.T, pid int) (found []string) {
	name := fmt.Sprint(sitePrefix, pid)
	own, err := cgroupsOf(os.Getpid())
	Check(t, err)
	for _, parent := range append(own, diskDir) {
		if _, err := os.Stat(filepath.Join(parent, name)); err == nil {
			found = append(found, filepath.Join(parent, name))
		}
	}
	files, err := filepath.Glob("/proc/[0-9]*/cgroup")
	Check(t, err)
	for _, file := range append(files, "/proc/self/mountinfo") {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), name+"/") {
			found = append(found, file)
		}
	}
	return found
}

func TestLabLeavesNothingBehind(t *testing.T) {
	if os.Geteuid() != 0 {
		Skip(t, ErrNotRoot.Error())
	}
	// The second lab sweeps up after the first, which has no chance to.
	var owners []int
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), occupantEnv+"=1", vmEnv+"="), os.Stderr
		stdout, err := cmd.StdoutPipe()
		Check(t, err)
		Check(t, cmd.Start())
		if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "running\n" {
			t.Fatalf("the lab said %q, %v", line, err)
		}
		if found := traces(t, cmd.Process.Pid); len(found) < 4 {
			t.Errorf("of a running lab, only %v can be seen", found)
		}
		Check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); err == nil {
			t.Errorf("after %v it reported success", signal)
		}
		owners = append(owners, cmd.Process.Pid)
	}
	for _, pid := range owners {
		if found := traces(t, pid); len(found) > 0 {
			t.Errorf("left behind: %v", found)
		}
	}
}
