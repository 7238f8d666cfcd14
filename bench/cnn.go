package main

import (
	"math"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

const classes = 10

// cnnTraining has the Sizes batch, side of an image, channels of each of two convolutions, and hidden width.
func cnnTraining(w workload, via string) (*job, error) {
	side, first, second, hidden := w.Sizes[1], w.Sizes[2], w.Sizes[3], w.Sizes[4]
	padded, relu, pool := tensor.ConvConfig{Padding: []int{1}}, nn.Activation(nn.ReLU), nn.MaxPool2d{Size: []int{2}}
	model := nn.Sequential{
		nn.NewConv2d(1, first, 3, 3, padded), relu, pool,
		nn.NewConv2d(first, second, 3, 3, padded), relu, pool,
		nn.Flatten{}, nn.NewLinear(second*(side/4)*(side/4), hidden), relu, nn.NewLinear(hidden, classes),
	}
	data := batch{tensor.Normal(w.Sizes[0], 1, side, side), tensor.Integers(0, classes, w.Sizes[0])}
	return trainingJob(w, via, model, data, func(m *plainMLP) reference { return plainCNN{m, side} })
}

// plainCNN is the model in plain Go. Its first two layers convolve, rectify and pool.
type plainCNN struct {
	*plainMLP
	side int
}

// plainBlock is one of those layers at work on one image.
type plainBlock struct {
	weight, bias []float32
	side         int
	x            []float64
	winners      []int // for each pooled element, its place before pooling, or -1 if ReLU zeroed it
	doubtful     bool  // whether rounding could change a winner
}

// terms visits each weight and input element whose product adds to a place of the convolution.
func (b *plainBlock) terms(place int, visit func(weight, input int)) {
	area := b.side * b.side
	channels, row, col := len(b.x)/area, place%area/b.side, place%b.side
	for k := range channels * 9 {
		if r, c := row+k%9/3-1, col+k%3-1; min(r, c) >= 0 && max(r, c) < b.side {
			visit(place/area*channels*9+k, k/9*area+r*b.side+c)
		}
	}
}

func (b *plainBlock) forward() []float64 {
	half := b.side / 2
	y := make([]float64, len(b.bias)*half*half)
	for i := range y {
		channel, winner := i/(half*half), -1
		corner := (channel*b.side+i/half%half*2)*b.side + i%half*2
		for _, place := range []int{corner, corner + 1, corner + b.side, corner + b.side + 1} {
			total := float64(b.bias[channel])
			b.terms(place, func(weight, input int) { total += float64(b.weight[weight]) * b.x[input] })
			if b.doubtful = b.doubtful || math.Abs(total-y[i]) < 2e-6; total > y[i] {
				y[i], winner = total, place
			}
		}
		b.winners = append(b.winners, winner)
	}
	return y
}

func (b *plainBlock) backward(g []float64) (x, weight, bias []float64) {
	x, weight, bias = make([]float64, len(b.x)), make([]float64, len(b.weight)), make([]float64, len(b.bias))
	for i, place := range b.winners {
		if place >= 0 {
			bias[place/(b.side*b.side)] += g[i]
			b.terms(place, func(w, input int) {
				weight[w], x[input] = weight[w]+g[i]*b.x[input], x[input]+g[i]*float64(b.weight[w])
			})
		}
	}
	return x, weight, bias
}

func (m plainCNN) train(x []float64, label int) example {
	blocks := []*plainBlock{{side: m.side}, {side: m.side / 2}}
	for i, b := range blocks {
		b.weight, b.bias, b.x = m.parameters[2*i], m.parameters[2*i+1], x
		x = b.forward()
	}
	head := &plainMLP{parameters: m.parameters[4:], activation: m.activation}
	p := head.forward(x)
	loss, g := head.backward(p, label), make([]float64, len(x))
	for k, weight := range head.parameters[0] {
		g[k%len(x)] += float64(weight) * p.gradients[0][k/len(x)]
	}
	var gradients [4][]float64
	for i, b := range slices.Backward(blocks) {
		g, gradients[2*i], gradients[2*i+1] = b.backward(g)
	}
	return example{loss, p.nearKink() || blocks[0].doubtful || blocks[1].doubtful, func(parameter, k int) float64 {
		if parameter < len(gradients) {
			return gradients[parameter][k]
		}
		return p.gradient(parameter-len(gradients), k)
	}}
}
