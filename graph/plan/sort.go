package plan

import "github.com/weft/weft/graph"

const (
	// DigitBits is the most bits that one radix pass orders.
	DigitBits = 8
	// Up to this many tiles, adding up their tallies in each one is quicker than a launch for a Scan.
	fewTiles = 32
)

// sort orders keys that have only so many bits. A long row takes a radix pass for each digit: a
// Sort with a Tally's attributes, whose second operand is that Tally or its Scan over the tiles.
func (d decomposer) sort(keys *graph.Node, bits int) *graph.Node {
	length := keys.Shape[len(keys.Shape)-1]
	rows, tile := keys.Size()/length, length
	if d.SortTile != nil {
		tile = d.SortTile(rows, length)
	}
	if tile >= length {
		return graph.Make(graph.Spec{Op: graph.Sort, Attr: []int{0, bits}}, keys)
	}
	tiles := (length + tile - 1) / tile
	for first := 0; first < bits; first += DigitBits {
		pass := []int{first, min(first+DigitBits, bits), tile}
		tallies := graph.Make(graph.Spec{Op: graph.Tally, DType: graph.Uint32, Shape: graph.Shape{rows, tiles, 1 << DigitBits}, Attr: pass}, keys)
		if tiles > fewTiles {
			tallies = d.scan(tallies, graph.Add, 1)
		}
		keys = graph.Make(graph.Spec{Op: graph.Sort, Attr: pass}, keys, tallies)
	}
	return keys
}
