// Package bridge lets Weft's other packages at what package tensor does not export. Package tensor fills
// it in, and so cannot be imported: each any is a *tensor.Tensor or a *tensor.Device.
package bridge
