#include "memory.h"

#include <sys/mman.h>

#include <cstring>
#include <map>

namespace standin {
namespace {

// deviceBit makes an address one that x86-64 does not have.
constexpr uintptr_t deviceBit = uintptr_t{1} << 60;
constexpr size_t page = 4096, alignment = 256, mostPoisoned = 4 << 20;

std::map<const char*, Allocation> allocations;
std::map<const Card*, size_t> usedBytes;

size_t roundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
uintptr_t bits(const void* address) { return reinterpret_cast<uintptr_t>(address); }
char* real(const void* address) { return reinterpret_cast<char*>(bits(address) & ~deviceBit); }
const char* kindOf(const Card* card) { return card ? "device allocations" : "pinned allocations"; }

// An allocation lies between two pages that fault. A card's starts with NaNs.
void* map(size_t size, const Card* card) {
  unsafeInCapture();
  require(size > 0, "the size is 0");
  if (size > Card::memoryBytes - usedBytes[card]) fail(Status::OutOfMemory);
  size_t whole = roundUp(size, page);
  char* start = static_cast<char*>(mmap(nullptr, whole + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (start == MAP_FAILED || mprotect(start + page, whole, PROT_READ | PROT_WRITE) != 0) fail(Status::OutOfMemory);
  if (size > mostPoisoned) madvise(start + page, whole, MADV_HUGEPAGE);
  start += page + whole - roundUp(size, alignment);
  if (card) memset(start, 0xff, std::min(size, mostPoisoned));
  char* address = reinterpret_cast<char*>(bits(start) | (card ? deviceBit : 0));
  allocations[address] = {address, size, card};
  usedBytes[card] += size;
  countLive(kindOf(card), 1);
  return address;
}

void unmap(void* address, bool pinned, const Card& current) {
  auto found = allocations.find(static_cast<char*>(address));
  require(found != allocations.end() && pinned == !found->second.card, "the address is not that of such an allocation");
  auto [start, size, card] = found->second;
  unsafeInCapture();
  if (!lost) drain(card ? *card : current);
  munmap(real(start) - bits(start) % page - page, roundUp(size, page) + 2 * page);
  allocations.erase(start);
  usedBytes[card] -= size;
  countLive(kindOf(card), -1);
}

bool holds(const Allocation* allocation, const void* address, size_t size) {
  return allocation && size <= allocation->size - (bits(address) - bits(allocation->address));
}

// isPageable checks one end of a copy.
bool isPageable(const Rows& rows, size_t size) {
  const Allocation* allocation = allocationAt(rows.address);
  require(rows.address, "an address is null");
  if (rows.side != Side::Device && !allocation && !(bits(rows.address) & deviceBit)) return true;
  require(holds(allocation, rows.address, size), "the bytes are not within an allocation");
  require(rows.side != Side::Host || !allocation->card, "device memory was given as the host's");
  return false;
}

}  // namespace

void* allocate(size_t size, const Card& card) { return map(size, &card); }
void* allocatePinned(size_t size) { return map(size, nullptr); }
void release(void* address, const Card& card) { unmap(address, false, card); }
void releasePinned(void* address, const Card& card) { unmap(address, true, card); }
size_t freeBytes(const Card& card) { return Card::memoryBytes - usedBytes[&card]; }

const Allocation* allocationAt(const void* address) {
  auto next = allocations.upper_bound(static_cast<const char*>(address));
  if (next == allocations.begin()) return nullptr;
  const Allocation& allocation = std::prev(next)->second;
  return bits(address) - bits(allocation.address) <= allocation.size ? &allocation : nullptr;
}

void* mappedAddress(void* address) {
  const Allocation* allocation = allocationAt(address);
  require(allocation && !allocation->card, "the memory is not pinned");
  return address;
}

char* reach(const void* address, size_t size, const Card& card, const std::string& user) {
  const Allocation* allocation = allocationAt(address);
  if (!holds(allocation, address, size)) fatal(user + " uses memory that is not allocated");
  if (allocation->card && allocation->card != &card) fatal(user + " uses another card's memory");
  return real(address);
}

void copy(Stream& stream, Rows to, Rows from, size_t width, size_t height) {
  if (width == 0 || height == 0) return;
  require(height == 1 || (width <= to.pitch && width <= from.pitch), "a pitch is less than the width");
  auto extent = [=](const Rows& rows) { return (height - 1) * rows.pitch + width; };
  bool toPageable = isPageable(to, extent(to)), fromPageable = isPageable(from, extent(from));
  if (toPageable || fromPageable) stream.forbidCapture("a copy of memory that is not pinned");
  // Pageable memory is done with when the call returns.
  auto staged = std::make_shared<std::string>();
  if (fromPageable) from.address = staged->assign(static_cast<const char*>(from.address), extent(from)).data();
  auto run = [=, card = stream.card, staged = staged] {
    char* target = toPageable ? real(to.address) : reach(to.address, extent(to), *card, "a copy");
    char* source = fromPageable ? staged->data() : reach(from.address, extent(from), *card, "a copy");
    for (size_t row = 0; row < height; row++) memmove(target + row * to.pitch, source + row * from.pitch, width);
  };
  stream.add({Node::Copy, {run}});
  if (toPageable) finish(stream.tail);
}

void fill(Stream& stream, void* address, unsigned char value, size_t size) {
  if (size == 0) return;
  isPageable({address, Side::Device}, size);
  stream.add({Node::Fill, {[=, card = stream.card] { memset(reach(address, size, *card, "a fill"), value, size); }}});
}

}  // namespace standin
