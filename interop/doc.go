// Package interop mixes Weft with other code that uses the same GPU: CUDA, HIP or Level Zero.
//
// That code queues its work on a [Stream], and the stream's methods pass tensors to it and back
// in the right order, with no wait on the host and no copy:
//
//   - [Stream.Borrow] gives a tensor's device pointer, to read;
//   - [Stream.NewTensor] gives a new tensor's, to write;
//   - [Stream.Wrap] makes a tensor of memory that the other code allocated.
//
// An [Event] orders streams among themselves, even in different processes, and times them.
//
// On NVIDIA's cards all this lives in the primary context, which the CUDA runtime uses too. On Intel's it
// lives in the context that [Stream.LevelZero] returns, where tensors can also be copied to and from an [Image].
// What a vendor lacks gives an error that wraps [errors.ErrUnsupported]. Everything is safe for
// concurrent use. Streams, events and loans are not collected, since other code may hold their
// handles: close or return each.
package interop
