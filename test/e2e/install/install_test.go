//go:build e2e && long

// Package install adopts a Deployment as a measured set, and releases that, with a CLI and a chart from outside the checkout.
package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestMain(m *testing.M) { lab.Main(m) }

// Each way leaves the CLI in bin/ and the chart installed. The nodes have the images of dist/.
var ways = []struct{ name, script string }{
	{"archives", `
		(cd "$CHECKOUT/dist" && sha256sum --check --quiet SHA256SUMS)
		mkdir bin && tar -xzf "$CHECKOUT"/dist/polypod-*-linux-*.tar.gz -C bin
		helm install polypod "$CHECKOUT"/dist/polypod-*.tgz --namespace polypod-system --create-namespace --wait`},
	{"git", `
		git -c safe.directory='*' clone --quiet "file://$CHECKOUT" polypod
		make -C polypod install BINDIR="$PWD/bin"
		helm install polypod polypod/deploy/chart --namespace polypod-system --create-namespace --wait
		rm -rf polypod`},
}

const release = `
	test "$(command -v kubectl-polypod)" = "$PWD/bin/kubectl-polypod"
	kubectl apply -f deployment.yaml
	kubectl polypod convert -f deployment.yaml >hello.yaml
	kubectl apply -f hello.yaml
	kubectl polypod status hello --watch --timeout 5m
	kubectl delete deployment hello
	sed -i s/hello:v1/hello:v2/ hello.yaml
	kubectl polypod plan -f hello.yaml
	kubectl apply -f hello.yaml
	kubectl polypod status hello --watch --timeout 5m
	echo "completes: $(kubectl __complete polypod status '' 2>/dev/null)"
	echo "answers: $(curl -sS "$(kubectl get service hello -o 'jsonpath={.spec.clusterIP}')")"
	kubectl delete -f hello.yaml --cascade=foreground
	helm uninstall polypod --namespace polypod-system --wait
	kubectl wait pods --all --namespace polypod-system --for delete --timeout 5m
	kubectl delete crd polypods.polypod.io polypodsets.polypod.io`

func TestInstalledOutsideTheCheckout(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "git", "curl")
	c := kube.Start(t, 1, kube.Images())
	for _, way := range ways {
		t.Run(way.name, func(t *testing.T) {
			cmd := c.Command("sh", "-ec", way.script+release)
			cmd.Dir = lab.TempDir(t)
			deployment := kube.Source(t, "examples/hello/deployment.yaml")
			lab.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "deployment.yaml"), []byte(deployment), 0o644))
			// The real home has Go's caches, as the lab has no network.
			cmd.Env = append(cmd.Env, "CHECKOUT="+lab.Source("."), "PATH="+cmd.Dir+"/bin:"+os.Getenv("PATH"), "no_proxy=*", "MAKEFLAGS=",
				"HOME="+os.Getenv("HOME"), "KUBECACHEDIR="+lab.TempDir(t), "HELM_CACHE_HOME="+lab.TempDir(t))
			out := lab.Output(t, cmd)
			phrases := []string{"it is accepted, in 1 step", "polypodset/hello is released", "completes: hello", "answers: hello from v2"}
			for _, want := range phrases {
				if !strings.Contains(out, want) {
					t.Errorf("%q is missing from:\n%s", want, out)
				}
			}
		})
	}
}
