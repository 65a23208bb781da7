//go:build e2e

package sets

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
)

// seat is a workstation, with a kubeconfig and no way to any node.
type seat struct {
	*set
	kubeconfig string
}

func (s seat) command(args ...string) *exec.Cmd {
	cmd := s.Command("kubectl", args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+s.kubeconfig)
	return cmd
}

// try runs "kubectl polypod", and checks its exit code and that each pattern was printed.
func (s seat) try(stdin, line string, code int, patterns ...string) (string, error) {
	cmd := s.command(append([]string{"polypod"}, strings.Fields(line)...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		return "", fmt.Errorf("%s: %v, want exit code %d:\n%s", line, err, code, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out) {
			return "", fmt.Errorf("%s: no match for %q in:\n%s", line, pattern, out)
		}
	}
	return string(out), nil
}

func (s seat) run(t *testing.T, line string, code int, patterns ...string) string {
	t.Helper()
	out, err := s.try(s.manifest(t), line, code, patterns...)
	lab.Check(t, err)
	return out
}

func (s seat) eventually(t *testing.T, line string, patterns ...string) {
	t.Helper()
	lab.Eventually(t, line+" prints "+strings.Join(patterns, " and "), func() error {
		_, err := s.try("", line, 0, patterns...)
		if err != nil {
			time.Sleep(300 * time.Millisecond) // each try starts two programs
		}
		return err
	})
}

// manifest returns the set as it would be in Git.
func (s seat) manifest(t *testing.T) string {
	data, err := yaml.Marshal(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(),
		"kind":       v1alpha1.SetKind,
		"metadata":   map[string]string{"name": s.Name},
		"spec":       s.Spec,
	})
	lab.Check(t, err)
	return string(data)
}
