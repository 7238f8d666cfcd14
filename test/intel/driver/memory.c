// Memory and images. Each allocation ends at a page that nobody can touch, and starts out as rubbish.
#include <fcntl.h>
#include <sys/mman.h>

#include "standin.h"

enum { PAGE = 4096, MOST_RUBBISH = 4 << 20 };

static char *alias, *unused = MEMORY_BASE + PAGE;
static struct allocation** allocations; // by address
static size_t allocationCount;

char* reach(const void* address) { return alias + ((const char*)address - MEMORY_BASE); }

struct allocation* allocation_holding(const void* address, size_t bytes) {
  size_t low = 0, high = allocationCount;
  while (high - low > 1) *(allocations[(low + high) / 2]->start <= (const char*)address ? &low : &high) = (low + high) / 2;
  struct allocation* a = allocationCount ? allocations[low] : NULL;
  return is(a, MEMORY) && a->start <= (const char*)address && (const char*)address + bytes <= a->start + a->bytes ? a : NULL;
}

static size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

static void protect(struct allocation* a, int forHost, int forKernels) {
  mprotect(a->pages, a->pageBytes, forHost);
  ask((struct message){PROTECT, {(uint64_t)a->pages, a->pageBytes, forKernels}}, NULL, NULL);
}

static ze_result_t allocate(void* context, size_t bytes, size_t alignment, int forHost, void** address) {
  LIVE(context, CONTEXT);
  REQUIRE(bytes > 0 && alignment <= PAGE, "the size must be positive, and the alignment at most a page");
  if (!alias) {
    alias = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, memory_file(), 0);
    void* base = mmap(MEMORY_BASE, MEMORY_BYTES, PROT_NONE, MAP_SHARED | MAP_NORESERVE | MAP_FIXED_NOREPLACE, memory_file(), 0);
    if (alias == MAP_FAILED || base != MEMORY_BASE) perror("stand-in: mapping memory"), abort();
  }
  size_t pageBytes = round_up(bytes, PAGE);
  if (state.allocated_bytes + (long)bytes > state.memory_bytes || unused + pageBytes + PAGE > MEMORY_BASE + MEMORY_BYTES) {
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  struct allocation* a = create(MEMORY, sizeof *a, context);
  a->pages = unused, a->pageBytes = pageBytes, a->bytes = bytes;
  *address = a->start = unused + pageBytes - round_up(bytes, alignment ?: 8);
  unused += pageBytes + PAGE, state.allocated_bytes += bytes;
  allocations = reallocarray(allocations, allocationCount + 1, sizeof a);
  allocations[allocationCount++] = a;
  memset(reach(a->start), 0xa7, bytes < MOST_RUBBISH ? bytes : MOST_RUBBISH);
  protect(a, forHost, PROT_READ | PROT_WRITE);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* desc, size_t bytes, size_t alignment,
                                   ze_device_handle_t device, void** address) {
  CALL;
  const ze_relaxed_allocation_limits_exp_desc_t* relaxed = desc->pNext;
  REQUIRE(!relaxed || (state.relaxed_limits && relaxed->stype == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC &&
                       relaxed->flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE), "the only extension is relaxed limits, if the driver lists it");
  if ((long)bytes > state.max_alloc_bytes && !relaxed) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  return allocate(context, bytes, alignment, PROT_NONE, address);
}

static ze_result_t allocate_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* desc, size_t bytes, size_t alignment, void** address) {
  CALL;
  return allocate(context, bytes, alignment, PROT_READ | PROT_WRITE, address);
}

static ze_result_t free_memory(ze_context_handle_t context, void* address) {
  RELEASING_CALL;
  struct allocation* a = allocation_holding(address, 1);
  REQUIRE(a && a->start == address && a->object.parent == (void*)context, "the address must start an allocation of the context's");
  ze_result_t result = destroy(a, MEMORY);
  if (result) return result;
  protect(a, PROT_NONE, PROT_NONE);
  fallocate(memory_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, a->pages - MEMORY_BASE, a->pageBytes);
  state.allocated_bytes -= a->bytes;
  return injected;
}

static ze_result_t get_range(ze_context_handle_t context, const void* address, void** start, size_t* bytes) {
  CALL;
  struct allocation* a = allocation_holding(address, 1);
  if (!a) return ZE_RESULT_ERROR_UNKNOWN;
  *start = a->start, *bytes = a->bytes;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t* desc, ze_image_handle_t* handle) {
  CALL;
  static const size_t pixelBytes[] = {
      [ZE_IMAGE_FORMAT_LAYOUT_8] = 1,  [ZE_IMAGE_FORMAT_LAYOUT_8_8] = 2,   [ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8] = 4,
      [ZE_IMAGE_FORMAT_LAYOUT_16] = 2, [ZE_IMAGE_FORMAT_LAYOUT_16_16] = 4, [ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16] = 8,
      [ZE_IMAGE_FORMAT_LAYOUT_32] = 4, [ZE_IMAGE_FORMAT_LAYOUT_32_32] = 8, [ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32] = 16};
  LIVE(context, CONTEXT);
  if (desc->type != ZE_IMAGE_TYPE_2D || desc->format.layout >= sizeof pixelBytes / sizeof *pixelBytes) return ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
  struct image* image = create(IMAGE, sizeof *image, context);
  image->width = desc->width, image->height = desc->height, image->pixelBytes = pixelBytes[desc->format.layout];
  image->pixels = calloc(image->width * image->height, image->pixelBytes);
  *handle = (void*)image;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_image(ze_image_handle_t image) {
  RELEASING_CALL;
  ze_result_t result = destroy(image, IMAGE);
  if (!result) free(((struct image*)image)->pixels);
  return result ?: injected;
}

TABLE(Mem, mem) {
  table->pfnAllocDevice = allocate_device, table->pfnAllocHost = allocate_host, table->pfnFree = free_memory, table->pfnGetAddressRange = get_range;
  return ZE_RESULT_SUCCESS;
}

TABLE(Image, image) {
  table->pfnCreate = create_image, table->pfnDestroy = destroy_image;
  return ZE_RESULT_SUCCESS;
}
