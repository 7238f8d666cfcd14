package tokenizer

import (
	"cmp"
	"container/heap"
	"unicode/utf8"
)

// candidate is two neighbouring pieces of a word, word[start:middle] and word[middle:end].
type candidate struct {
	rank               float64
	start, middle, end int
}

type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c candidates) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(c[i].rank, c[j].rank), c[i].start-c[j].start) < 0
}
func (c *candidates) Push(x any) { *c = append(*c, x.(candidate)) }
func (c *candidates) Pop() (x any) {
	x, *c = (*c)[len(*c)-1], (*c)[:len(*c)-1]
	return x
}

// merge joins a word's characters, the best pair first and of equals the leftmost.
// It keeps a heap, since SentencePiece's word is the whole text.
func merge(word string, rank func(left, right string) (float64, bool)) (pieces []string) {
	// The end of the piece that starts at each byte, or 0, and the start of the one that ends there.
	ends, starts := make([]int, len(word)), make([]int, len(word)+1)
	var queue candidates
	offer := func(middle int) {
		if middle == 0 || middle == len(word) {
			return
		}
		start, end := starts[middle], ends[middle]
		if r, merges := rank(word[start:middle], word[middle:end]); merges {
			heap.Push(&queue, candidate{r, start, middle, end})
		}
	}
	for i, r := range word {
		end := i + utf8.RuneLen(r)
		ends[i], starts[end] = end, i
		offer(i)
	}
	for len(queue) > 0 {
		if c := heap.Pop(&queue).(candidate); ends[c.start] == c.middle && ends[c.middle] == c.end {
			ends[c.start], ends[c.middle], starts[c.end] = c.end, 0, c.start
			offer(c.start)
			offer(c.end)
		}
	}
	for i := 0; i < len(word); i = ends[i] {
		pieces = append(pieces, word[i:ends[i]])
	}
	return pieces
}
