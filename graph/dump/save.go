package dump

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// JSONFile is the name of the JSON in a dump's folder.
const JSONFile = "dump.json"

// Save writes each view of d to a new numbered folder in dir, and adds a row to dir's index.html.
// It overwrites nothing.
func (d *Dump) Save(dir string) (folder string, err error) {
	data, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	files := map[string]string{
		JSONFile:      string(data),
		"written.txt": d.Written.Text(), "written.dot": d.Written.Dot(),
		"simplified.txt": d.Simplified.Text(), "simplified.dot": d.Simplified.Dot(),
	}
	if files["view.html"], err = d.HTML(); err != nil {
		return "", err
	}
	if d.Plan != nil {
		files["plan.txt"], files["plan.dot"] = d.Plan.Text(), d.Plan.Dot()
		for i := 1; i < len(d.Plan.Sources); i++ {
			files[kernelFile(i)] = d.Plan.Sources[i]
		}
	}
	if folder, err = newFolder(dir); err != nil {
		return "", err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			return "", err
		}
	}
	return folder, d.list(filepath.Join(dir, "index.html"), filepath.Base(folder))
}

func newFolder(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	dir, err := filepath.Abs(dir) // the driver's file may come after a change of directory
	for number := 1; err == nil || errors.Is(err, fs.ErrExist); number++ {
		folder := filepath.Join(dir, fmt.Sprintf("%03d", number))
		if err = os.Mkdir(folder, 0o777); err == nil {
			return folder, nil
		}
	}
	return "", err
}

// The table is left open, as HTML allows, so that a row is added by appending it.
const indexStart = `<!doctype html><meta charset="utf-8"><title>Weft plans</title>
<style>body{font:14px system-ui,sans-serif;margin:2em}td,th{padding:.3em 1em;text-align:left;border-bottom:1px solid #ddd}</style>
<h1>Weft plans</h1>
<table><tr><th>plan<th>first needed at<th>nodes<th>launches<th>arena bytes<th>device
`

var (
	htmlEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;")
	listing     sync.Mutex
)

func (d *Dump) list(index, folder string) error {
	p := cmp.Or(d.Plan, &Plan{Device: "not planned"})
	row := fmt.Sprintf("<tr><td><a href=\"%s/view.html\">%[1]s</a><td>%s<td>%d<td>%d<td>%d<td>%s\n",
		folder, htmlEscapes.Replace(d.Title), len(d.Written.Nodes), len(p.Launches), p.ArenaBytes, htmlEscapes.Replace(p.Device))
	listing.Lock()
	defer listing.Unlock()
	if old, err := os.ReadFile(index); errors.Is(err, fs.ErrNotExist) {
		row = indexStart + row
	} else if err == nil && !strings.HasPrefix(string(old), indexStart) {
		return fmt.Errorf("%s is not an index of dumps, so %s is not listed in it", index, folder)
	}
	file, err := os.OpenFile(index, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(row)
	return errors.Join(err, file.Close())
}
