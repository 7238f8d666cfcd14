// Device and pinned memory, and copies. A device address is one at which the host faults.
#pragma once

#include "stream.h"

namespace standin {

struct Allocation {
  char* address;
  size_t size;
  const Card* card;  // null for pinned memory, which every card can reach
};

void* allocate(size_t, const Card&);
void* allocatePinned(size_t);
// release waits for the card's work first, as both vendors do.
void release(void*, const Card&);
void releasePinned(void*, const Card&);
size_t freeBytes(const Card&);

// allocationAt returns the allocation that holds an address or ends at it, or null.
const Allocation* allocationAt(const void*);
// rangeOf gives those of the start and the size of an address's allocation that are asked for.
template <class Address> void rangeOf(const void* address, Address* start, size_t* size) {
  const Allocation* allocation = allocationAt(address);
  if (!allocation || address == allocation->address + allocation->size) fail(Status::NotFound);
  if (start) *start = reinterpret_cast<Address>(allocation->address);
  if (size) *size = allocation->size;
}
// mappedAddress returns where kernels see pinned memory.
void* mappedAddress(void*);
// reach is for running work. It returns where the bytes at an address really are, or faults if the card has no such bytes.
char* reach(const void* address, size_t size, const Card&, const std::string& user);

enum class Side { Host, Device };
// Rows are runs of bytes, a pitch apart.
struct Rows {
  const void* address;
  Side side;
  size_t pitch = 0;
};
void copy(Stream&, Rows to, Rows from, size_t width, size_t height = 1);
void fill(Stream&, void* address, unsigned char value, size_t size);

}  // namespace standin
