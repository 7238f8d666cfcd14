package tensorio

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/weft/weft/tensor"
)

// The layout of a checkpoint, which docs/files.md describes. A change to it needs
// a new version, and every older version must still load.
const (
	formatVersion   = 1
	versionKey      = "weft.checkpoint"
	userPrefix      = "user."
	modelPrefix     = "model."
	optimizerPrefix = "optimizer."
	defaultRandName = "rand"
	randPrefix      = "rand."
)

// Checkpoint names the state that a run needs in order to resume. Any field may
// be nil. The state of tensor.DefaultRand is always part of it.
type Checkpoint struct {
	Model, Optimizer map[string]*tensor.Var
	Rands            map[string]*tensor.Rand // generators made with tensor.NewRand
}

func (c Checkpoint) vars() map[string]*tensor.Var {
	vars := withPrefix(modelPrefix, c.Model)
	maps.Copy(vars, withPrefix(optimizerPrefix, c.Optimizer))
	return vars
}

func (c Checkpoint) rands() map[string]*tensor.Rand {
	rands := withPrefix(randPrefix, c.Rands)
	rands[defaultRandName] = tensor.DefaultRand()
	return rands
}

// Save writes the state, as it is at one instant, to a safetensors file. metadata,
// which may be nil, is for the caller's own small values, such as the step.
func (c Checkpoint) Save(path string, metadata map[string]string) error {
	values := snapshot(c.vars(), c.rands())
	defer free(values)
	stored := withPrefix(userPrefix, metadata)
	stored[versionKey] = strconv.Itoa(formatVersion)
	return WriteSafetensors(path, values, stored)
}

// encodeRand uses int64 because PyTorch long had no uint64.
func encodeRand(state tensor.RandState) *tensor.Tensor {
	return tensor.From([]int64{int64(state.Seed), int64(state.Draws)})
}

// Load restores the state that Save wrote, and returns its metadata. Names are
// matched as by Assign. After an error, nothing has changed.
func (c Checkpoint) Load(path string) (metadata map[string]string, err error) {
	stored, err := openCatalog(path)
	if err != nil {
		return nil, err
	}
	defer stored.close()
	if err := c.restore(stored); err != nil {
		return nil, about(path, err)
	}
	return withoutPrefix(userPrefix, stored.metadata), nil
}

func (c Checkpoint) restore(stored *catalog) error {
	version, isCheckpoint := stored.metadata[versionKey]
	if !isCheckpoint {
		return errors.New("it is a safetensors file but not a checkpoint; use LoadWeights")
	}
	if err := checkVersion(version); err != nil {
		return err
	}
	// A stand-in Var for each generator has it matched like the rest.
	vars, rands := c.vars(), c.rands()
	for name := range rands {
		vars[name] = tensor.NewVar(encodeRand(tensor.RandState{}))
	}
	tensors, err := readFor(vars, stored.entries)
	if err != nil {
		return err
	}
	states := map[*tensor.Rand]tensor.RandState{}
	for name, r := range rands {
		words, err := tensor.Read[int64](tensors[name])
		if err != nil {
			return err
		}
		states[r] = tensor.RandState{Seed: uint64(words[0]), Draws: uint64(words[1])}
		delete(tensors, name)
	}
	if err := set(vars, tensors); err != nil {
		return err
	}
	for r, state := range states {
		r.SetState(state)
	}
	return nil
}

func checkVersion(text string) error {
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return fmt.Errorf("the checkpoint's format version, %q, is not one that Weft has written", text)
	case version > formatVersion:
		return fmt.Errorf("the checkpoint has format version %d, and this release reads up to %d; upgrade Weft", version, formatVersion)
	}
	return nil
}

func withPrefix[V any](prefix string, m map[string]V) map[string]V {
	renamed := make(map[string]V, len(m))
	for name, v := range m {
		renamed[prefix+name] = v
	}
	return renamed
}

// withoutPrefix keeps only the names that have the prefix.
func withoutPrefix[V any](prefix string, m map[string]V) map[string]V {
	renamed := map[string]V{}
	for name, v := range m {
		if rest, has := strings.CutPrefix(name, prefix); has {
			renamed[rest] = v
		}
	}
	return renamed
}
