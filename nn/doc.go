// Package nn has layers, losses and initialisers with PyTorch's definitions and defaults.
//
// A model is any Go value that holds [tensor.Var] pointers, usually a struct of
// layers. [Parameters] finds those to train and [State] names them all as
// PyTorch's state_dict would. A layer's Forward takes the step's Tx, which
// carries the weights, the random numbers and the training mode.
//
// A layer's result has the type of its input, whatever the type of its weights.
// For mixed precision, [tensor.Tx.SetPrecision] makes the linear, convolution and
// attention layers cast their input first.
//
// Constructors return no error: given bad arguments, the layer's Vars carry one,
// and so does everything computed from them.
package nn
