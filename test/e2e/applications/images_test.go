//go:build e2e

package applications

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/polypod/polypod/internal/oci"
	"github.com/polypod/polypod/test/lab"
)

// The images have each runtime at the path that it was fetched to, which its
// scripts and libraries name.

func nodeImage(t *testing.T) oci.Image {
	node := lab.Bin("node")
	runtime := lab.Libraries(t, node)
	runtime[node] = node
	return image(t, "node", filepath.Dir(node), runtime)
}

func pythonImage(t *testing.T) oci.Image {
	gunicorn, python := lab.Bin("gunicorn"), lab.Bin("python")
	library := filepath.Join(python, "../../lib/python3.11")
	runtime, err := oci.Tree(library, library)
	lab.Check(t, err)
	// A layer's files have no times, which would make all its bytecode stale.
	maps.DeleteFunc(runtime, func(path, _ string) bool { return strings.HasSuffix(path, ".pyc") || strings.HasSuffix(path, ".a") })
	modules, err := filepath.Glob(library + "/lib-dynload/*.so")
	lab.Check(t, err)
	maps.Copy(runtime, lab.Libraries(t, append(modules, python)...))
	runtime[gunicorn], runtime[python] = gunicorn, python
	return image(t, "python", filepath.Dir(python), runtime)
}

func image(t *testing.T, example, bin string, runtime oci.Layer) oci.Image {
	application, err := oci.Tree(lab.Source("examples/"+example), "/app")
	lab.Check(t, err)
	return oci.Image{Name: "localhost/shop-" + example + ":1", Env: []string{"PATH=" + bin}, Layers: []oci.Layer{runtime, application}}
}
