// Command polypod plans PolyPods, and drives the agent of the node it runs on.
package main

import (
	"os"

	"github.com/polypod/polypod/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
