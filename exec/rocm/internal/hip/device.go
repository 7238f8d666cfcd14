package hip

import (
	"bytes"
	"structs"

	"github.com/weft/weft/exec/internal/cudalike"
)

var (
	hipGetDeviceCount = functions.Func("hipGetDeviceCount")
	hipSetDevice      = functions.Func("hipSetDevice")
	// The name without a suffix fills in ROCm 5's layout.
	hipGetDeviceProperties = functions.Func("hipGetDevicePropertiesR0600")
)

const hostCoherent = 0x40000000

// From ROCm 6.2 on, each update of a node takes more memory for its arguments, which only the graph's end returns.
const maxUpdates = 1 << 14

// Properties describes a card. Sizes are in bytes.
type Properties struct {
	Name                        string
	Architecture                string // with its features, as in gfx90a:sramecc+:xnack-
	Processors, Wavefront       int
	SharedPerBlock, MemoryBytes int
	Integrated                  bool
}

// deviceProperties is hipDeviceProp_t.
type deviceProperties struct {
	_                           structs.HostLayout
	name                        [256]byte
	_                           [32]byte
	memoryBytes, sharedPerBlock uint64
	_, wavefront                int32
	_                           [76]byte
	processors, _, integrated   int32
	_                           [760]byte
	architecture                [256]byte
	_                           [56]byte
}

// DeviceCount returns the number of visible cards.
func DeviceCount() (int, error) {
	count, err := cudalike.Get[int32](api, hipGetDeviceCount)
	return int(count), err
}

// Device is a card's number.
type Device int

// Properties reads the card's description.
func (d Device) Properties() (Properties, error) {
	p, err := cudalike.Get[deviceProperties](api, hipGetDeviceProperties, uintptr(d))
	text := func(field []byte) string {
		field, _, _ = bytes.Cut(field, []byte{0})
		return string(field)
	}
	return Properties{
		Name: text(p.name[:]), Architecture: text(p.architecture[:]), Processors: int(p.processors), Wavefront: int(p.wavefront),
		SharedPerBlock: int(p.sharedPerBlock), MemoryBytes: int(p.memoryBytes), Integrated: p.integrated != 0,
	}, err
}

// Driver returns the card's driver.
//
// Its graphs are chains. ROCm replays only those from packets that it has prepared, and when it
// updates a graph from another it pairs their nodes by position, which is sure only in a chain.
func (d Device) Driver() *cudalike.Driver {
	return &cudalike.Driver{API: api, Vendor: d, HostFlags: hostCoherent, MaxUpdates: maxUpdates, Chains: true, EnterToLaunch: true}
}

// Enter implements cudalike.Vendor.
func (d Device) Enter() error { return api.CallPinned(hipSetDevice, uintptr(d)) }

// Leave implements cudalike.Vendor. HIP has no context to give up.
func (Device) Leave() error { return nil }
