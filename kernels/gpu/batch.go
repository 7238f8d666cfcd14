package gpu

import (
	"fmt"
	"strings"
)

// prefix starts every name that a kernel's source declares after the prelude.
const prefix = "weft_"

// Batch joins the sources of kernels into one, since a compiler takes long to start.
// It also returns the name that each kernel has there.
func (d *Dialect) Batch(kernels []Kernel) (source string, names []string) {
	var all strings.Builder
	all.WriteString(d.Prelude)
	for i, k := range kernels {
		own := strings.NewReplacer(prefix, fmt.Sprintf("weft%d_", i))
		all.WriteString(own.Replace(strings.TrimPrefix(k.Source, d.Prelude)))
		names = append(names, own.Replace(k.Name))
	}
	return all.String(), names
}
