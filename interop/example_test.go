package interop_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/weft/weft/interop"
	"github.com/weft/weft/tensor"
)

// queueBlur stands for your binding of another library, which queues a kernel on a stream.
var queueBlur func(stream, dst, src uintptr, height, width int) error

// This passes a tensor through another library's kernel and times that. The host waits only at the end.
func Example() {
	stream, err := interop.NewStream(nil)
	if err != nil {
		log.Fatal(err)
	}
	start, err := interop.NewEvent(nil, interop.EventOptions{})
	if err != nil {
		log.Fatal(err)
	}
	end, err := interop.NewEvent(nil, interop.EventOptions{})
	if err != nil {
		log.Fatal(err)
	}

	image := tensor.Uniform(480, 640)
	loan, err := stream.Borrow(image)
	if err != nil {
		log.Fatal(err)
	}
	blurred := stream.NewTensor(tensor.Float32, image.Shape(), func(pointer uintptr) error {
		return errors.Join(stream.Record(start), queueBlur(stream.Handle(), pointer, loan.Pointer(), 480, 640), stream.Record(end))
	})
	if err := loan.Return(); err != nil {
		log.Fatal(err)
	}

	fmt.Println(blurred.Sub(image).Abs().Mean())
	fmt.Println(end.Since(start))
	if err := errors.Join(start.Close(), end.Close(), stream.Close()); err != nil {
		log.Fatal(err)
	}
}
