package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensorio"
)

func inspect(out io.Writer, args []string) error {
	if len(args) != 1 {
		return errors.New("give one file")
	}
	c, err := tensorio.Inspect(args[0])
	if err != nil {
		return err
	}
	var rows strings.Builder
	var elements, bytes int64
	for _, t := range c.Tensors {
		dtype := t.DType.String()
		if t.Quantized != "" {
			dtype = t.Quantized
		}
		fmt.Fprintf(&rows, "%s\t%s\t%v\t%d bytes\n", plainText(t.Name), dtype, t.Shape, t.Bytes)
		elements, bytes = elements+int64(graph.Shape(t.Shape).Size()), bytes+t.Bytes
	}
	fmt.Fprintf(&rows, "%s; tensors: %d, elements: %d, bytes: %d\n", c.Format, len(c.Tensors), elements, bytes)
	for _, key := range slices.Sorted(maps.Keys(c.Metadata)) {
		fmt.Fprintf(&rows, "%s = %s\n", plainText(key), abridged(c.Metadata[key]))
	}
	return writeTable(out, rows.String())
}

// writeTable aligns cells that end in tabs.
func writeTable(out io.Writer, rows string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, rows)
	return errors.Join(err, table.Flush())
}

// plainText quotes text that is empty, or that a terminal would not show as it is.
func plainText(s string) string {
	if quoted := strconv.Quote(s); s == "" || len(quoted) != len(s)+2 {
		return quoted
	}
	return s
}

// abridged keeps a vocabulary or a chat template to one line.
func abridged(value any) string {
	const mostItems, mostRunes = 8, 100
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.Len() > mostItems {
		return fmt.Sprintf("%T of %d", value, v.Len())
	}
	text := []rune(fmt.Sprint(value))
	if len(text) > mostRunes {
		text = append(text[:mostRunes], []rune("...")...)
	}
	return plainText(string(text))
}
