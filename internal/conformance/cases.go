package conformance

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/weft/weft/tensor"
)

//go:embed testdata/cases.json.gz
var embedded []byte

// Case is one call of an op.
type Case struct {
	Op string
	// Args are as text. $i is Inputs[i], and the members of a slice are separated by spaces.
	Args   []string
	Inputs []int
	// Refused says that the call must be an error.
	Refused bool
	Values  expectation
	// Gradients are, for each float input, the gradient of the weighted sum of
	// the float results, and then perhaps that of the weighted sum of those gradients.
	Gradients []expectation

	arrays []array // which Inputs and the expectations point into
}

// expectation allows an error of Ulps of the larger of the value and Floor.
// Without a Floor, a zero must have the right sign.
type expectation struct {
	Arrays, Weights []int
	Ulps, Floor     float64
}

type array struct {
	DType dtypeName
	Shape []int
	Data  []byte
}

type dtypeName struct{ tensor.DType }

func (d *dtypeName) UnmarshalText(name []byte) error {
	for d.DType = tensor.Bool; d.Size() > 0; d.DType++ {
		if d.String() == string(name) {
			return nil
		}
	}
	return fmt.Errorf("%q is not an element type", name)
}

func (a array) tensor() *tensor.Tensor {
	return tensor.FromReader(bytes.NewReader(a.Data), a.DType.DType, a.Shape...)
}

// Cases returns the suite. Cases that are next to each other are alike.
func Cases() ([]Case, error) {
	text, err := gzip.NewReader(bytes.NewReader(embedded))
	if err != nil {
		return nil, err
	}
	var suite struct {
		Arrays []array
		Cases  []Case
	}
	err = json.NewDecoder(text).Decode(&suite)
	for i := range suite.Cases {
		suite.Cases[i].arrays = suite.Arrays
	}
	return suite.Cases, err
}

// String shows the call, with the type and shape of each input.
func (c Case) String() string {
	text := c.Op + "(" + strings.Join(c.Args, ", ") + ")"
	for i, index := range c.Inputs {
		text = strings.Replace(text, "$"+strconv.Itoa(i), fmt.Sprint(c.arrays[index].DType, c.arrays[index].Shape), 1)
	}
	return text
}
