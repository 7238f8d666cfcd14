package driver

import (
	"structs"
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/internal/cudalike"
)

var (
	cuFuncSetAttribute             = functions.Func("cuFuncSetAttribute")
	cuLaunchKernelEx               = functions.Func("cuLaunchKernelEx")
	cuGraphExecKernelNodeSetParams = functions.Func("cuGraphExecKernelNodeSetParams_v2")
)

// dependentLaunch is the first compute capability at which a kernel can start before the one it follows has ended.
const dependentLaunch = 90

const (
	maxDynamicShared = 8

	launchAttributeCluster      = 4
	launchAttributeProgrammatic = 6
)

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	_             structs.HostLayout
	grid, block   [3]uint32
	sharedBytes   uint32
	stream        uintptr
	attributes    *launchAttribute
	numAttributes uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	_     structs.HostLayout
	id    uint32
	_     uint32
	value [3]uint32
	_     [52]byte
}

// kernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNodeParams struct {
	_           structs.HostLayout
	function    uintptr
	grid, block [3]uint32
	sharedBytes uint32
	args        **uint64
	_           [3]uintptr // extra, kern and ctx
}

type params struct {
	config     launchConfig
	attributes [2]launchAttribute
	node       kernelNodeParams
	maps       tensorMaps
}

var frames cudalike.Frames[params]

func (v *vendor) AllowShared(function uintptr, bytes int) error {
	if bytes <= v.SharedPerBlock {
		return nil
	}
	return api.CallPinned(cuFuncSetAttribute, function, maxDynamicShared, uintptr(bytes))
}

func (v *vendor) Launch(stream uintptr, l *card.Launch, args []uint64) error {
	return withArgs(l, args, func(p *params, args **uint64) error {
		attributes := p.attributes[:0]
		if l.Early && v.Capability >= dependentLaunch {
			attributes = append(attributes, launchAttribute{id: launchAttributeProgrammatic, value: [3]uint32{1}})
		}
		if l.Cluster != [3]uint32{} {
			attributes = append(attributes, launchAttribute{id: launchAttributeCluster, value: l.Cluster})
		}
		p.config = launchConfig{
			grid: l.Grid, block: l.Block, sharedBytes: l.SharedBytes, stream: stream,
			attributes: &p.attributes[0], numAttributes: uint32(len(attributes)),
		}
		return api.CallPinned(cuLaunchKernelEx, uintptr(unsafe.Pointer(&p.config)), l.Function.(uintptr), uintptr(unsafe.Pointer(args)), 0)
	})
}

// SetNode leaves the node's Cluster and Early as they were.
func (v *vendor) SetNode(instance, node uintptr, l *card.Launch, args []uint64) error {
	return withArgs(l, args, func(frame *params, args **uint64) error {
		p := &frame.node
		*p = kernelNodeParams{function: l.Function.(uintptr), grid: l.Grid, block: l.Block, sharedBytes: l.SharedBytes, args: args}
		return api.CallPinned(cuGraphExecKernelNodeSetParams, instance, node, uintptr(unsafe.Pointer(p)))
	})
}
