package ze

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/test/intel"
)

func asCard(b exec.Backend, err error) (*card.Device, error) {
	d, _ := b.(*card.Device)
	return d, err
}

func openFirst() (*card.Device, error) { return asCard(Open(0)) }

func openRemembering() (*card.Device, error) {
	d, err := openDriver(0)
	if err != nil {
		return nil, err
	}
	return asCard(card.New(d.config(remembering(d.compiler(viaOcloc)))))
}

const side = 48

// planned multiplies x by a matrix of ones twice, and adds the result to x in place.
func planned() *graph.Program {
	x := graph.NewInput(graph.Float32, graph.Shape{side, side}, "x", nil)
	y, ones := x, graph.Fill(graph.Float32, x.Shape, graph.FromFloat(graph.Float32, 1))
	for range 2 {
		y = graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, y, ones)
	}
	p := graph.Record([]*graph.Node{graph.Map(graph.Add, x, y)}, 0).Program()
	p.Overwrites = map[int]int{0: 0}
	return p
}

// runPlan opens a card, runs a plan twice, checks the result, and releases everything.
func runPlan(t *testing.T, open func() (*card.Device, error), beforeRelease ...func()) (err error) {
	d, err := open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	e, err := d.Load(planned())
	if err != nil {
		return err
	}
	defer e.Close()
	const bytes = 4 * side * side
	m, err := d.Alloc(bytes + e.ArenaBytes())
	if err != nil {
		return err
	}
	defer d.Free(m)
	filled := func(v float32) []byte {
		data, _ := binary.Append(nil, binary.NativeEndian, slices.Repeat([]float32{v}, side*side))
		return data
	}
	x, got := []exec.Memory{m.Slice(0, bytes)}, make([]byte, bytes)
	err = d.Upload(m, filled(1))
	// A launch that fails is tried again if it is like the last, so they differ in a scalar that is not used.
	for i := 0; i < 2 && err == nil; i++ {
		err = e.Launch(&exec.Bindings{Inputs: x, Outputs: x, Arena: m.Slice(bytes, e.ArenaBytes()), Scalars: []graph.Bits{graph.Bits(i)}})
	}
	if err == nil {
		err = d.Download(got, m)
	}
	if err == nil {
		assert.True(t, slices.Equal(filled((1+side*side)*(1+side*side)), got), "it starts with %x", got[:4])
	}
	for _, f := range beforeRelease {
		f()
	}
	return err
}

func TestLibOclocIsTheFirstChoice(t *testing.T) {
	noLeak(t)
	intel.Set(t, "source_format", 1)
	spirv, source := intel.Counter(t, "spirv_modules"), intel.Counter(t, "source_modules")
	require.NoError(t, runPlan(t, openFirst))
	assert.Positive(t, spirv())
	assert.Zero(t, source())
}

const unknownToOcloc = 0xfefe

func TestTheDriverCompilesForACardThatOclocCannot(t *testing.T) {
	noLeak(t)
	if os.Getenv("ZE_ENABLE_PARAMETER_VALIDATION") == "1" {
		t.Skip("the validation layer refuses the format of source, which is in no header")
	}
	intel.Set(t, "device_id", unknownToOcloc)
	intel.Set(t, "source_format", 1)
	spirv, source := intel.Counter(t, "spirv_modules"), intel.Counter(t, "source_modules")
	require.NoError(t, runPlan(t, openFirst))
	assert.Zero(t, spirv())
	assert.Positive(t, source())
}

func TestACardWithNoCompilerIsUnusable(t *testing.T) {
	noLeak(t)
	intel.Set(t, "device_id", unknownToOcloc)
	_, err := Open(0)
	assert.ErrorContains(t, err, "install libocloc")
	assert.NotErrorIs(t, err, card.ErrNoGPU)
}

func TestAnIntegratedCardLooksForACompilerOnlyWhenUsed(t *testing.T) {
	noLeak(t)
	intel.Set(t, "device_id", unknownToOcloc)
	intel.Set(t, "integrated", 1)
	d, err := openFirst()
	require.NoError(t, err)
	assert.True(t, d.Config().Integrated)
	_, err = d.Load(planned())
	assert.ErrorContains(t, err, "install libocloc")
	assert.NoError(t, d.Close())
}

func TestACompilersErrorHasItsLog(t *testing.T) {
	noLeak(t)
	require.NoError(t, withRig(func(r *rig) {
		_, err := r.compiler(viaOcloc).Compile(card.Source{Text: "kernel void f() { misspelt; }"})
		assert.ErrorContains(t, err, "undeclared identifier 'misspelt'")
		// ocloc has handled SIGSEGV meanwhile, and must have given it back.
		var missing *rig
		assert.Panics(t, func() { t.Log(missing.words) })
	}))
}

func TestCardsAreNumberedFromZero(t *testing.T) {
	intel.Need(t)
	assert.Equal(t, 1, Count())
	_, err := Open(1)
	assert.ErrorContains(t, err, "has 1 Intel GPUs")
}

func TestAnAllocationOver4GiB(t *testing.T) {
	noLeak(t)
	const bytes = 5 << 30
	require.NoError(t, withRig(func(r *rig) {
		large, err := r.Alloc(bytes)
		r.keep(err, func() error { return r.Free(large) })
		last := large + bytes - 4
		r.push(r.stream, 7)
		r.must(r.stream.Launch(&r.mix, []uint64{last, r.words, r.words, 1}))
		r.must(r.stream.CopyOnDevice(r.words, last, 4))
		assert.EqualValues(t, 29, r.read(r.stream)[0])

		_, err = r.Alloc(bytes)
		assert.ErrorIs(t, err, exec.ErrOutOfMemory)
		_, err = r.Alloc(9 << 30)
		assert.ErrorIs(t, err, exec.ErrOutOfMemory)
	}))
	intel.Set(t, "relaxed_limits", 0)
	require.NoError(t, withRig(func(r *rig) {
		_, err := r.Alloc(bytes)
		assert.ErrorContains(t, err, "of more than 4294959104 bytes")
	}))
}
