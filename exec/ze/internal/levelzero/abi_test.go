package levelzero

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib/abitest"
	"github.com/weft/weft/test/intel"
)

// Debian 12's header is older than the newer form of launch, so that is checked only where there is a newer one.
const prelude = `#include <level_zero/ze_ddi.h>
#pragma GCC diagnostic error "-Wint-conversion"
#define HAS_TYPE(f, ...) __builtin_types_compatible_p(__typeof__(f), ze_result_t(__VA_ARGS__))
#if ZE_API_VERSION_CURRENT_M >= ZE_MAKE_VERSION(1, 14)
_Static_assert(HAS_TYPE(zeCommandListAppendLaunchKernelWithArguments, ze_command_list_handle_t, ze_kernel_handle_t, ze_group_count_t,
  ze_group_size_t, void**, const void*, ze_event_handle_t, uint32_t, ze_event_handle_t*) && sizeof(ze_group_size_t) == 12, "");
#endif`

// callFacts has the C compiler check each call that names its function: the number of arguments, and that Go's pointers go to pointers.
func callFacts(t *testing.T, facts abitest.Facts) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			c, _ := node.(*ast.CallExpr)
			if c == nil || strings.HasSuffix(name, "_test.go") {
				continue
			}
			var args []string
			switch types.ExprString(c.Fun) {
			case "call":
				for _, arg := range c.Args[1:] {
					args = append(args, map[bool]string{true: "(void*)0", false: "0"}[strings.Contains(types.ExprString(arg), "unsafe.Pointer")])
				}
			case "enumerate", "enumerate[uintptr]":
				if args = []string{"0", "(uint32_t*)0", "(void*)0"}; types.ExprString(c.Args[1]) == "0" {
					args = args[1:]
				}
			case "bytesOf":
				args = []string{"0", "(size_t*)0", "(void*)0"}
			default:
				continue
			}
			// Two functions take structures by value, and are checked by their types.
			if f := types.ExprString(c.Args[0]); f != "f" && f != "zeEventPoolOpenIpcHandle" && f != "zeCommandListAppendLaunchKernelWithArguments" {
				facts[fmt.Sprintf("sizeof(%s(%s))", f, strings.Join(args, ", "))] = unsafe.Sizeof(Result(0))
			}
		}
	}
	require.GreaterOrEqual(t, len(facts), len(functions)-1)
}

// layoutFacts compares a structure with C's. Each of fields is the C name of the next Go field that is not blank.
func layoutFacts[T any](facts abitest.Facts, cType string, fields ...string) {
	cType = "ze_" + cType + "_t"
	facts["sizeof("+cType+")"] = reflect.TypeFor[T]().Size()
	for field := range reflect.TypeFor[T]().Fields() {
		if field.Name != "_" && field.Name != "header" {
			facts[fmt.Sprintf("offsetof(%s, %s)", cType, fields[0])] = field.Offset
			if field.Type.Kind() != reflect.Array {
				facts[fmt.Sprintf("sizeof(((%s*)0)->%s)", cType, fields[0])] = field.Type.Size()
			}
			fields = fields[1:]
		}
	}
}

func TestBindingsMatchHeader(t *testing.T) {
	intel.Need(t)
	facts := abitest.Facts{}
	callFacts(t, facts)
	for r, name := range resultNames {
		facts["ZE_RESULT_ERROR_"+name] = uintptr(r)
	}
	for key, layout := range layouts {
		facts["ZE_IMAGE_FORMAT_LAYOUT"+strings.Repeat(fmt.Sprint("_", 8*key[0]), key[1])] = uintptr(layout)
	}
	for name, value := range map[string]uintptr{
		"DRIVER_PROPERTIES": typeDriverProperties, "DEVICE_PROPERTIES_1_2": typeDeviceProperties, "DEVICE_COMPUTE_PROPERTIES": typeComputeProperties,
		"DEVICE_MODULE_PROPERTIES": typeModuleProperties, "DEVICE_MEMORY_PROPERTIES": typeMemoryProperties, "DEVICE_IMAGE_PROPERTIES": typeImageProperties,
		"COMMAND_QUEUE_GROUP_PROPERTIES": typeQueueGroupProperties, "CONTEXT_DESC": typeContextDesc, "COMMAND_QUEUE_DESC": typeQueueDesc,
		"COMMAND_LIST_DESC": typeListDesc, "EVENT_POOL_DESC": typeEventPoolDesc, "EVENT_DESC": typeEventDesc, "FENCE_DESC": typeFenceDesc,
		"IMAGE_DESC": typeImageDesc, "DEVICE_MEM_ALLOC_DESC": typeDeviceAllocDesc, "HOST_MEM_ALLOC_DESC": typeHostAllocDesc,
		"MODULE_DESC": typeModuleDesc, "KERNEL_DESC": typeKernelDesc, "RELAXED_ALLOCATION_LIMITS_EXP_DESC": typeRelaxedLimitsDesc,
	} {
		facts["ZE_STRUCTURE_TYPE_"+name] = value
	}
	maps.Copy(facts, abitest.Facts{
		"ZE_RESULT_NOT_READY":                            uintptr(notReady),
		"ZE_INIT_FLAG_GPU_ONLY":                          initGPUOnly,
		"ZE_DEVICE_TYPE_GPU":                             deviceTypeGPU,
		"ZE_DEVICE_PROPERTY_FLAG_INTEGRATED":             deviceIntegrated,
		"ZE_DEVICE_MODULE_FLAG_FP64":                     moduleFloat64,
		"ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE":   queueGroupCompute,
		"ZE_MAKE_VERSION(1, 14)":                         launchWithArgumentsVersion,
		"ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE": relaxMaxSize,
		"ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS":             queueAsynchronous,
		"ZE_EVENT_POOL_FLAG_HOST_VISIBLE":                uintptr(HostVisible),
		"ZE_EVENT_POOL_FLAG_IPC":                         uintptr(Interprocess),
		"ZE_EVENT_SCOPE_FLAG_DEVICE":                     uintptr(DeviceScope),
		"ZE_EVENT_SCOPE_FLAG_HOST":                       uintptr(HostScope),
		"ZE_MODULE_FORMAT_IL_SPIRV":                      uintptr(SPIRV),
		"ZE_MODULE_FORMAT_NATIVE":                        uintptr(Native),
		"ZE_IMAGE_FLAG_KERNEL_WRITE":                     imageKernelWrite,
		"ZE_IMAGE_TYPE_2D":                               image2D,
		"ZE_IMAGE_FORMAT_TYPE_UINT":                      channelUnsigned,
		"ZE_IMAGE_FORMAT_TYPE_SINT":                      channelSigned,
		"ZE_IMAGE_FORMAT_TYPE_FLOAT":                     channelFloat,
		"ZE_IMAGE_FORMAT_SWIZZLE_R":                      0,
		"ZE_IMAGE_FORMAT_SWIZZLE_A":                      3,
		"ZE_IMAGE_FORMAT_SWIZZLE_0":                      swizzleZero,
		"ZE_IMAGE_FORMAT_SWIZZLE_1":                      swizzleOne,
		"sizeof(ze_ipc_event_pool_handle_t)":             unsafe.Sizeof(ExportedPool{}),
		"sizeof(ze_group_count_t)":                       unsafe.Sizeof(Launch{}.Groups),
		"offsetof(ze_base_desc_t, pNext)":                unsafe.Offsetof(header{}.next),

		"ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED": indirectAccessToAll,
		`__builtin_strcmp(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, "` + relaxedLimitsExtension + `")`:                           0,
		"HAS_TYPE(zeEventPoolOpenIpcHandle, ze_context_handle_t, ze_ipc_event_pool_handle_t, ze_event_pool_handle_t*)":        1,
	})
	layoutFacts[driverProperties](facts, "driver_properties", "driverVersion")
	layoutFacts[extensionProperties](facts, "driver_extension_properties", "name")
	layoutFacts[deviceProperties](facts, "device_properties",
		"type", "deviceId", "flags", "maxMemAllocSize", "numSubslicesPerSlice", "numSlices", "timerResolution", "timestampValidBits", "name")
	layoutFacts[computeProperties](facts, "device_compute_properties", "maxTotalGroupSize", "maxGroupCountX", "maxSharedLocalMemory", "numSubGroupSizes", "subGroupSizes")
	layoutFacts[moduleProperties](facts, "device_module_properties", "flags")
	layoutFacts[memoryProperties](facts, "device_memory_properties", "totalSize")
	layoutFacts[imageProperties](facts, "device_image_properties", "maxImageDims2D")
	layoutFacts[queueGroupProperties](facts, "command_queue_group_properties", "flags")
	for _, cType := range []string{"context_desc", "fence_desc", "host_mem_alloc_desc", "relaxed_allocation_limits_exp_desc"} {
		layoutFacts[flagsDesc](facts, cType, "flags")
	}
	layoutFacts[deviceAllocDesc](facts, "device_mem_alloc_desc")
	layoutFacts[queueDesc](facts, "command_queue_desc", "ordinal", "mode")
	layoutFacts[listDesc](facts, "command_list_desc", "commandQueueGroupOrdinal")
	layoutFacts[eventPoolDesc](facts, "event_pool_desc", "flags", "count")
	layoutFacts[eventDesc](facts, "event_desc", "index", "signal", "wait")
	layoutFacts[moduleDesc](facts, "module_desc", "format", "inputSize", "pInputModule", "pBuildFlags")
	layoutFacts[kernelDesc](facts, "kernel_desc", "pKernelName")
	layoutFacts[imageDesc](facts, "image_desc", "flags", "type", "format.layout", "format.type", "format.x", "width", "height", "depth")
	layoutFacts[imageRegion](facts, "image_region", "width", "height", "depth")
	abitest.Check(t, prelude, functions, facts)
}
