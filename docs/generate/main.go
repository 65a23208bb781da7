// Command generate writes the pages of the reference that the code has the text for. It runs at the
// top of the repository, once the CRDs have been generated and the commands built.
package main

import (
	"fmt"
	"log"
	"os"
)

const header = "<!-- Made by \"make generate\", from %s. Do not edit. -->\n\n"

func main() {
	for _, page := range []struct {
		file, source string
		text         func() (string, error)
	}{
		{"docs/reference/commands.md", "the commands' help", commands},
		{"docs/reference/resources.md", "the comments in api/v1alpha1", resources},
	} {
		text, err := page.text()
		if err == nil {
			err = os.WriteFile(page.file, []byte(fmt.Sprintf(header, page.source)+text), 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", page.file, err)
		}
	}
}
