package dump

import (
	_ "embed" // for the viewer
	"encoding/json"
	"strings"
)

var (
	//go:embed viewer/page.html
	page string
	//go:embed viewer/style.css
	style string
	//go:embed viewer/dagre/LICENSE
	layoutLicense string
	//go:embed viewer/dagre/dagre.min.js
	layoutScript string
	//go:embed viewer/fold.js
	foldScript string
	//go:embed viewer/draw.js
	drawScript string
	//go:embed viewer/panels.js
	panelsScript string
)

// HTML returns a page that holds d and all that it takes to explore it.
func (d *Dump) HTML() (string, error) {
	data, err := json.Marshal(d) // which escapes each "<", so the data cannot end its script element
	return strings.NewReplacer(
		"/*style*/", style,
		"/*dump*/", string(data),
		"/*layout*/", "/* dagre\n"+layoutLicense+"*/\n"+layoutScript,
		"/*viewer*/", foldScript+drawScript+panelsScript,
	).Replace(page), err
}
