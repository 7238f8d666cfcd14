package ze

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/graph"
)

// The examples make none of these calls. The driver computes nothing in this mode, so only its errors count.
func TestIntelsOwnDriverAcceptsTheOtherCalls(t *testing.T) {
	if os.Getenv("SetCommandStreamReceiver") == "" {
		t.Skip("it needs Intel's driver in its mode for no card, as under .ci/intel")
	}
	require.NoError(t, withRig(func(r *rig) {
		other, start, end := r.newStream(), r.newEvent(card.EventOptions{}), r.newEvent(card.EventOptions{})
		r.must(r.stream.Record(start))
		r.push(r.stream, 1)
		r.must(errors.Join(r.stream.Record(end), other.Wait(end), other.Synchronize()))
		called := make(chan struct{})
		r.must(other.Call(func() { close(called) }))
		<-called
		bytes, err := r.Extent(r.words + 4)
		r.must(err)
		require.GreaterOrEqual(t, bytes, 4*rigWords-4)
		for _, d := range []graph.DType{graph.Uint8, graph.Int16, graph.F16, graph.Float32} {
			for _, channels := range []int{1, 2, 4} {
				image, err := OpenImage(r.stream, 0, d, 3, 4, channels)
				if r.Device.MaxImageSide == 0 {
					require.ErrorContains(t, err, "has no images")
					continue
				}
				r.keep(err, func() error { return image.Destroy() })
				r.must(errors.Join(image.Write(uintptr(r.words)), image.Read(uintptr(r.words))))
			}
		}
	}))
}
