package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/weft/weft/graph/dump"
)

// view writes the page for a dump, by default beside its JSON, and prints the page's path.
func view(out io.Writer, args []string) error {
	if len(args) == 0 || len(args) > 2 {
		return errors.New("needs a dump's JSON or folder, and optionally the page to write")
	}
	source := args[0]
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		source = filepath.Join(source, dump.JSONFile)
	}
	target := strings.TrimSuffix(source, ".json") + ".html"
	if len(args) == 2 {
		target = args[1]
	}
	if filepath.Ext(target) != ".html" {
		return fmt.Errorf("the page's name must end in .html, unlike %s", target)
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	d, err := dump.Parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	page, err := d.HTML()
	if err == nil {
		err = os.WriteFile(target, []byte(page), 0o666)
	}
	if err == nil {
		_, err = fmt.Fprintln(out, target)
	}
	return err
}
