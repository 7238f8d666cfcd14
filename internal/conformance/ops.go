package conformance

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/weft/weft/tensor"
)

// functions are the ops that are not methods of Tensor, and wrappers for those
// that do not simply turn tensors and numbers into tensors.
var functions = map[string]any{
	"Where": tensor.Where, "Concat": tensor.Concat, "Stack": tensor.Stack, "Broadcast": tensor.Broadcast,
	"Zeros": tensor.Zeros, "Ones": tensor.Ones, "Full": tensor.Full,
	"ZerosLike": tensor.ZerosLike, "OnesLike": tensor.OnesLike, "FullLike": tensor.FullLike,
	"Arange": tensor.Arange, "ArangeStep": tensor.ArangeStep, "Linspace": tensor.Linspace,
	"Eye": tensor.Eye, "EyeOffset": tensor.EyeOffset, "Meshgrid": tensor.Meshgrid,
	"TensorDot": tensor.TensorDot, "Einsum": tensor.Einsum, "Attention": attention,

	"ResultType": func(ts ...*tensor.Tensor) (*tensor.Tensor, error) {
		d, err := tensor.ResultType(ts...)
		return tensor.Full(d, 0), err
	},
	"BroadcastShapes": func(shapes ...[]int) (*tensor.Tensor, error) {
		shape, err := tensor.BroadcastShapes(shapes...)
		return tensor.Zeros(shape...), err
	},
	"Grad": func(x *tensor.Tensor) []*tensor.Tensor { return tensor.Grad(mix(x).Sum(), x) },
	"VJP":  func(x, v *tensor.Tensor) []*tensor.Tensor { return tensor.VJP(mix(x), v, x) },
	"JVP": func(x, v *tensor.Tensor) *tensor.Tensor {
		return tensor.JVP(mix(x), []*tensor.Tensor{x}, []*tensor.Tensor{v})
	},
	"Recompute": func(x *tensor.Tensor) *tensor.Tensor {
		return tensor.Recompute(func() *tensor.Tensor { return mix(x) })
	},
	"WithGrad": func(x *tensor.Tensor) *tensor.Tensor {
		return x.Round().WithGrad(func(g, _ *tensor.Tensor, in []*tensor.Tensor) []*tensor.Tensor {
			return []*tensor.Tensor{g.Mul(in[0].Cos())}
		}, x)
	},
}

// shapedByData are the ops that evaluate their operands, and so are an error under Compile.
var shapedByData = map[string]bool{"Nonzero": true, "Select": true, "RepeatEach": true, "Unique": true, "UniqueAll": true}

// mix is a function to differentiate.
func mix(x *tensor.Tensor) *tensor.Tensor { return x.Tanh().CumSum(-1).Mul(x) }

// call applies c's op, and returns its results or the first error among them.
func (c Case) call(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	f := reflect.ValueOf(functions[c.Op])
	if !f.IsValid() {
		method, ok := reflect.TypeFor[*tensor.Tensor]().MethodByName(c.Op)
		if !ok {
			panic("weft: internal error: the conformance suite has no op " + c.Op)
		}
		f = method.Func
	}
	args := make([]reflect.Value, len(c.Args))
	for i, text := range c.Args {
		last := f.Type().NumIn() - 1
		parameter := f.Type().In(min(i, last))
		if f.Type().IsVariadic() && i >= last {
			parameter = parameter.Elem()
		}
		arg, err := parse(text, parameter, inputs)
		if err != nil {
			panic(fmt.Sprintf("weft: internal error: %v: %v", c, err))
		}
		args[i] = reflect.ValueOf(arg).Convert(parameter)
	}
	var results []*tensor.Tensor
	for _, value := range f.Call(args) {
		switch result := value.Interface().(type) {
		case *tensor.Tensor:
			results = append(results, result)
		case []*tensor.Tensor:
			results = append(results, result...)
		case error:
			return nil, result
		}
	}
	return results, firstError(results)
}

func firstError(ts []*tensor.Tensor) error {
	for _, t := range ts {
		if err := t.Err(); err != nil {
			return err
		}
	}
	return nil
}

func parse(text string, parameter reflect.Type, inputs []*tensor.Tensor) (any, error) {
	switch reflect.Zero(parameter).Interface().(type) {
	case *tensor.Tensor:
		return parseTensor(text, inputs)
	case tensor.DType:
		var d dtypeName
		err := d.UnmarshalText([]byte(text))
		return d.DType, err
	case tensor.ConvConfig, tensor.PoolConfig:
		config := reflect.New(parameter)
		err := json.Unmarshal([]byte(text), config.Interface())
		return config.Elem().Interface(), err
	case float64:
		return strconv.ParseFloat(text, 64)
	case int:
		return strconv.Atoi(strings.Replace(text, "End", strconv.Itoa(tensor.End), 1))
	case []int:
		var list []int
		for member := range strings.FieldsSeq(text) {
			n, err := strconv.Atoi(member)
			if err != nil {
				return nil, err
			}
			list = append(list, n)
		}
		return list, nil
	}
	return text, nil
}

// parseTensor returns an input or a Scalar.
func parseTensor(text string, inputs []*tensor.Tensor) (*tensor.Tensor, error) {
	number, isInput := strings.CutPrefix(text, "$")
	if n, err := strconv.Atoi(number); err == nil && isInput {
		return inputs[n], nil
	} else if err == nil {
		return tensor.Scalar(n), nil
	}
	v, err := strconv.ParseFloat(text, 64)
	return tensor.Scalar(v), err
}
