// Command snapshot writes the exported API of some packages to standard output,
// in the form that "apidiff -m" reads. Unlike "apidiff -w" it leaves out source
// positions, so the result depends on the API alone and can be committed.
package main

import (
	"archive/zip"
	"errors"
	"go/token"
	"io"
	"log"
	"os"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

func main() {
	if err := snapshot(os.Stdout, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func snapshot(out io.Writer, patterns []string) error {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, patterns...)
	if err != nil {
		return err
	}
	if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		return errors.New("the packages could not be loaded")
	}
	archive := zip.NewWriter(out)
	entry, err := archive.Create("module")
	if err != nil {
		return err
	}
	if _, err := io.WriteString(entry, loaded[0].Module.Path); err != nil {
		return err
	}
	for _, p := range loaded {
		if entry, err = archive.Create(p.PkgPath + ".x"); err != nil {
			return err
		}
		if err := gcexportdata.Write(entry, token.NewFileSet(), p.Types); err != nil {
			return err
		}
	}
	return archive.Close()
}
