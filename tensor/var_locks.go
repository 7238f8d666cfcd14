package tensor

import "cmp"

// varUse is a Var that a step reads or writes.
type varUse struct {
	variable *Var
	argument int
	input    int
	version  uint64
	written  bool
}

func lockingOrder(a, b varUse) int { return cmp.Compare(a.variable.id, b.variable.id) }

// admit checks that a step may go ahead on Vars, which are locked, and returns the
// faults still to be heard from of the steps that last wrote those to be written.
func admit(vars []varUse) (earlier faults, err error) {
	var seen faults
	for _, use := range vars {
		v := use.variable
		if use.version != 0 && use.version != v.version {
			return nil, ErrConflict
		}
		if v.lostWrite.Load() != nil {
			if lost := v.lostWrite.Swap(nil); lost != nil {
				return nil, *lost
			}
		}
		// Vars that one step wrote share one list.
		if use.written && len(v.faults) > 0 && (len(seen) == 0 || &seen[0] != &v.faults[0]) {
			seen = v.faults
			rest, err := seen.unreported()
			if err != nil {
				return nil, err
			}
			earlier = earlier.union(rest)
		}
	}
	return earlier, nil
}

func lock(vars []varUse) {
	for _, use := range vars {
		if use.written {
			use.variable.mu.Lock()
		} else {
			use.variable.mu.RLock()
		}
	}
}

func unlock(vars []varUse) {
	for _, use := range vars {
		if use.written {
			use.variable.mu.Unlock()
		} else {
			use.variable.mu.RUnlock()
		}
	}
}
