package devices

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/oracle"
)

// idleDriver is a card that can only be opened and closed.
type (
	idleDriver struct{ card.Driver }
	idleStream struct{ card.Stream }
)

func (idleDriver) Enter() error                                   { return nil }
func (idleDriver) Close() error                                   { return nil }
func (idleDriver) NewStream() (card.Stream, error)                { return idleStream{}, nil }
func (idleDriver) NewEvent(card.EventOptions) (card.Event, error) { return nil, errors.ErrUnsupported }
func (idleStream) Synchronize() error                             { return nil }
func (idleStream) Destroy() error                                 { return nil }

func TestTheDefaultIsTheFirstUsableCard(t *testing.T) {
	vendor := func(kind string, count int, open func(int) (exec.Backend, error)) Vendor {
		backends[kind] = open
		t.Cleanup(func() { delete(backends, kind) })
		return Vendor{Kind: kind, Count: func() int { return count }}
	}
	builtInFirst := func(number int) (exec.Backend, error) {
		return card.New(card.Config{Driver: idleDriver{}, Integrated: number == 0})
	}
	absent := vendor("absent", 0, func(int) (exec.Backend, error) { return nil, fmt.Errorf("%w here", card.ErrNoGPU) })
	broken := vendor("broken", 2, func(int) (exec.Backend, error) { return nil, errors.New("no compiler") })
	good := vendor("good", 1, func(int) (exec.Backend, error) { return oracle.Backend{}, nil })
	laptop, desktop := vendor("laptop", 1, builtInFirst), vendor("desktop", 2, builtInFirst)

	for _, c := range []struct {
		vendors       []Vendor
		want, warning string
	}{
		{[]Vendor{absent, laptop}, "cpu", ""},
		{[]Vendor{broken, absent}, "cpu", "weft: using the CPU, because the GPU is unusable: device broken: no compiler\n"},
		{[]Vendor{broken, good, desktop}, "good", ""},
		{[]Vendor{absent, desktop, good}, "desktop:1", ""},
	} {
		var warnings strings.Builder
		d, err := best(c.vendors, &warnings)
		require.NoError(t, err)
		assert.Equal(t, c.want, d.Name())
		assert.Equal(t, c.warning, warnings.String())
	}
	_, err := Open("laptop")
	assert.NoError(t, err, "by name")
}
