package tensorio

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weft/weft/tensor"
)

// MismatchError lists every name on which stored tensors and the Vars that should take them disagree.
type MismatchError struct {
	Missing    []string // Vars with no tensor
	Extra      []string // tensors with no Var
	Mismatched []string // of another shape, or of a type that does not convert

	differences []string
}

func (e *MismatchError) Error() string {
	text := "the tensors do not fit the Vars, so nothing was loaded"
	list := func(title string, names []string) {
		if len(names) > 0 {
			text += fmt.Sprintf("\n\t%s: %s", title, strings.Join(names, ", "))
		}
	}
	list("missing", e.Missing)
	list("extra", e.Extra)
	list("mismatched", e.differences)
	return text
}

// SaveWeights writes the Vars' values, as they are at one instant, to a safetensors file.
func SaveWeights(path string, vars map[string]*tensor.Var) error {
	values := snapshot(vars, nil)
	defer free(values)
	// Hugging Face's loaders look for this, which says that the layouts are PyTorch's.
	return WriteSafetensors(path, values, map[string]string{"format": "pt"})
}

// LoadWeights sets the Vars, as Assign does, from a safetensors file, an index of
// shards, or the model in a checkpoint.
func LoadWeights(path string, vars map[string]*tensor.Var) error {
	c, err := openCatalog(path)
	if err != nil {
		return err
	}
	defer c.close()
	entries := c.entries
	if version, isCheckpoint := c.metadata[versionKey]; isCheckpoint {
		if err := checkVersion(version); err != nil {
			return about(path, err)
		}
		entries = withoutPrefix(modelPrefix, entries)
	}
	tensors, err := readFor(vars, entries)
	if err == nil {
		err = set(vars, tensors)
	}
	return about(path, err)
}

// Assign sets each Var to the tensor of its name, all in one step. A float is
// converted to its Var's float type. If any name is missing, extra or of another
// shape or type, no Var changes and the error is a *MismatchError. A Var with
// several names, such as a tied weight, needs a tensor for only one.
func Assign(vars map[string]*tensor.Var, tensors map[string]*tensor.Tensor) error {
	for _, name := range sortedNames(tensors) {
		if err := tensors[name].Err(); err != nil {
			return about(name, err)
		}
	}
	if err := match(vars, tensors, arrayOf); err != nil {
		return err
	}
	return set(vars, tensors)
}

// readFor reads the entries, unless they do not match the Vars.
func readFor(vars map[string]*tensor.Var, entries map[string]entry) (map[string]*tensor.Tensor, error) {
	if err := match(vars, entries, func(e entry) array { return e.array }); err != nil {
		return nil, err
	}
	return readEntries(entries)
}

func match[T any](vars map[string]*tensor.Var, stored map[string]T, describe func(T) array) error {
	e, supplied := new(MismatchError), map[*tensor.Var]bool{}
	for _, name := range sortedNames(stored) {
		v, wanted := vars[name]
		if !wanted {
			e.Extra = append(e.Extra, name)
			continue
		}
		supplied[v] = true
		have, want := describe(stored[name]), array{dtype: v.DType(), shape: v.Shape()}
		converts := have.dtype == want.dtype || have.dtype.IsFloat() && want.dtype.IsFloat()
		if !converts || !slices.Equal(have.shape, want.shape) {
			e.Mismatched = append(e.Mismatched, name)
			e.differences = append(e.differences, fmt.Sprintf("%s (%v for a Var of %v)", name, have, want))
		}
	}
	for _, name := range sortedNames(vars) {
		if err := vars[name].Err(); err != nil {
			return about(name, err)
		}
		if !supplied[vars[name]] {
			e.Missing = append(e.Missing, name)
		}
	}
	if len(e.Missing)+len(e.Extra)+len(e.Mismatched) > 0 {
		return e
	}
	return nil
}

func set(vars map[string]*tensor.Var, tensors map[string]*tensor.Tensor) error {
	names := sortedNames(tensors)
	values := make([]*tensor.Tensor, len(names))
	for i, name := range names {
		values[i] = tensors[name].Cast(vars[name].DType())
	}
	// A step that has nothing left to compute hands the Vars these tensors' memory.
	if err := tensor.Eval(values...); err != nil {
		return err
	}
	return tensor.Do(func(tx *tensor.Tx) {
		for i, name := range names {
			tx.Set(vars[name], values[i])
		}
	})
}

func snapshot(vars map[string]*tensor.Var, rands map[string]*tensor.Rand) map[string]*tensor.Tensor {
	tensors, states := tensor.SnapshotWithRands(sortedValues(vars), sortedValues(rands))
	values := make(map[string]*tensor.Tensor, len(vars)+len(rands))
	for i, name := range sortedNames(vars) {
		values[name] = tensors[i]
	}
	for i, name := range sortedNames(rands) {
		values[name] = encodeRand(states[i])
	}
	return values
}

// sortedValues is in the order of sortedNames.
func sortedValues[V any](m map[string]V) (values []V) {
	for _, name := range sortedNames(m) {
		values = append(values, m[name])
	}
	return values
}

// free lets the next step reuse the memory of snapshots.
func free(snapshots map[string]*tensor.Tensor) {
	for _, t := range snapshots {
		t.Free()
	}
}
