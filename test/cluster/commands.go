package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// fillCommand is the name under which this program fills the nodes of the cluster that it has started.
const fillCommand = "fill-nodes"

// writeCommands returns a directory with the commands that only the cluster's shell has.
func writeCommands(t lab.T, c *kube.Cluster) string {
	dir := lab.TempDir(t)
	self, err := os.Executable()
	lab.Check(t, err)
	lab.Check(t, os.Symlink(self, filepath.Join(dir, fillCommand)))

	script := `#!/bin/sh -e
[ $# = 1 ] || { echo 'usage: load-image FILE' >&2; exit 2; }
export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
`
	for _, node := range c.Nodes {
		args := node.ImportImages("").Args
		script += "'" + strings.Join(args[:len(args)-1], "' '") + `' "$1"` + "\n"
	}
	lab.Check(t, os.WriteFile(filepath.Join(dir, "load-image"), []byte(script), 0o755))
	return dir
}

func fillNodes() error {
	const undo = `"kubectl delete pods --selector role=filler" makes room again`
	if len(os.Args) > 1 {
		return errors.New("it takes no arguments, and starts a Pod on each node that requests all that is left there")
	}
	kubeconfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	c, err := client.New(kubeconfig, client.Options{})
	if err != nil {
		return err
	}
	fillers, err := kube.Fill(context.Background(), c, "default")
	if apierrors.IsAlreadyExists(err) {
		return errors.New("the nodes have been filled before; " + undo)
	} else if err != nil {
		return err
	}
	for _, pod := range fillers {
		fmt.Printf("%s is full: the Pod %s requests all that was left.\n", pod.Spec.NodeName, pod.Name)
	}
	fmt.Println(undo + ".")
	return nil
}
