package bucket_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/bucket"
)

func TestGrainTakesAKernelWithNoInputs(t *testing.T) {
	filled := graph.Make(graph.Spec{Op: graph.Custom, DType: graph.Float32, Shape: graph.Shape{1 << 24}, Aux: &graph.Kernel{Name: "fill"}})
	assert.Equal(t, 1, bucket.Grain(graph.Record([]*graph.Node{filled}, 0).Program(), nil, 8))
}
