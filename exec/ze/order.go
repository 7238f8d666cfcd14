package ze

import (
	"slices"

	"github.com/weft/weft/exec/card"
)

// ordering is how one call of a command list is kept after those that it follows.
type ordering struct {
	barrier bool  // before it
	awaits  []int // the calls whose events it waits for
	signals bool  // whether any call waits for its event
}

// order gives a call a barrier, which is cheaper than events, where that delays it
// no longer: where it follows every call since the last barrier anyway.
func order(calls []card.Call) []ordering {
	orders := make([]ordering, len(calls))
	first, tips := 0, map[int]bool{} // since the last barrier: the first call, and those that none follows
	for i, c := range calls {
		awaits := slices.DeleteFunc(slices.Clone(c.After), func(j int) bool { return j < first })
		for _, j := range awaits {
			delete(tips, j)
		}
		if len(awaits) > 0 && len(tips) == 0 {
			orders[i].barrier, first, awaits = true, i, nil
		}
		for _, j := range awaits {
			orders[j].signals = true
		}
		orders[i].awaits, tips[i] = append([]int(nil), awaits...), true
	}
	return orders
}
