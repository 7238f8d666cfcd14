package selfcheck

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/diskcache"
)

// ErrWrong is wrapped by the error for a wrong answer.
var ErrWrong = errors.New("it gave a wrong answer when Weft checked it, so Weft will not use it; please report this, with what `weft check` prints")

// Once checks d, which is a card, unless the cache on disk says that it has passed with the same driver and kernels.
func Once(d *exec.Device) error {
	c, all := d.Backend().(*card.Device), trials()
	config := c.Config()
	identity := []string{"self-check", config.Description, config.Software, config.Compiler.ID}
	for _, t := range all {
		sources, err := config.Sources(config.Plan(t.program, false))
		if err != nil {
			return err
		}
		for _, s := range sources {
			identity = append(identity, s.Text)
		}
	}
	cache, kernelsKey, libraryKey := diskcache.Default(), diskcache.KeyOf(identity...), diskcache.KeyOf(append(identity, "library")...)
	if _, passed := cache.Get(kernelsKey); !passed {
		if err := check(d, all...); err != nil {
			return err
		}
		cache.Put(kernelsKey, nil)
	}
	// A library is slow to load, so it is looked for only until it has passed.
	if _, passed := cache.Get(libraryKey); !passed && hasLibrary(c) {
		if err := check(d, libraryTrial()); err != nil {
			return err
		}
		cache.Put(libraryKey, nil)
	}
	return nil
}

// Run checks d, which is a card, whatever it did before.
func Run(d *exec.Device) error {
	if err := check(d, trials()...); err != nil || !hasLibrary(d.Backend().(*card.Device)) {
		return err
	}
	return check(d, libraryTrial())
}

func hasLibrary(c *card.Device) bool {
	status, err := c.LibraryStatus()
	return err == nil && status != ""
}

// check runs each trial twice before it reads either's results, so that the second is a replay with new addresses.
func check(d *exec.Device, trials ...trial) error {
	reference, random := exec.NewDevice("oracle", oracle.Backend{}), rand.New(rand.NewPCG(1, 2))
	for _, t := range trials {
		var got, want []*exec.Buffer
		for range 2 {
			var inputs [][]byte
			for _, n := range t.inputs {
				inputs = append(inputs, data(n, random))
			}
			var err, referenceErr error
			got, err = t.start(d, inputs, got)
			want, referenceErr = t.start(reference, inputs, want)
			if err = errors.Join(err, referenceErr); err != nil {
				return fmt.Errorf("checking %s: %w", t.name, err)
			}
		}
		for i := range got {
			if err := compare(t.program.Outputs[i%len(t.program.Outputs)], got[i], want[i]); err != nil {
				return fmt.Errorf("checking %s: %w", t.name, err)
			}
		}
	}
	return nil
}

// start appends t's outputs to results.
func (t trial) start(d *exec.Device, inputs [][]byte, results []*exec.Buffer) ([]*exec.Buffer, error) {
	plan, err := d.Plan([]byte("self-check of "+t.name), func() *graph.Program { return t.program })
	if err != nil {
		return nil, err
	}
	var buffers []*exec.Buffer
	defer func() {
		for _, b := range buffers {
			b.Free()
		}
	}()
	for _, input := range inputs {
		buffers = append(buffers, exec.NewBuffer(bytes.Clone(input)))
	}
	return plan.Run(buffers, nil, results)
}

func compare(n *graph.Node, got, want *exec.Buffer) error {
	defer got.Free()
	gotBytes, wantBytes := make([]byte, n.Bytes()), make([]byte, n.Bytes())
	if err := errors.Join(got.Read(gotBytes), want.Read(wantBytes)); err != nil {
		return err
	}
	for i := range n.Size() {
		if g, w := graph.Load(n.DType, gotBytes, i), graph.Load(n.DType, wantBytes, i); g != w {
			return fmt.Errorf("%w (element %d of %v %v%v is %v, not %v)", ErrWrong, i, n.Op, n.DType, n.Shape, g.Float(n.DType), w.Float(n.DType))
		}
	}
	return nil
}
