// Package optim updates parameters from their gradients, with PyTorch's
// definitions and defaults.
//
// All that an [Optimizer] knows is held in Vars, its settings included. So a
// compiled step replays while the learning rate changes, and [Optimizer.State]
// is everything that a checkpoint needs.
//
// Constructors return no error: an optimizer made with bad arguments fails each
// step that uses it, and [Optimizer.Err] says why.
package optim
