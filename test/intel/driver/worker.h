// What the driver and its worker say to each other. The worker is a process of its own, so
// that device memory can be mapped for kernels while the program under test cannot touch it.
#pragma once
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

// All memory is one sparse file, which both processes map at this address. No address is used twice.
#define MEMORY_BASE ((char*)0x400000000000)
#define MEMORY_BYTES ((size_t)1 << 42)

enum { SOCKET_FD = 3, MEMORY_FD = 4 };

enum verb {
  PROTECT,      // address, bytes, protection
  BUILD_SPIRV,  // text: the module; answers with a program, or 0 and a log
  BUILD_SOURCE,
  FIND,         // program; text: a name; answers with a kernel or 0, its parameters, and the group size that it needs or 0
  RUN,          // kernel, argument, groups, group size; answers with OpenCL's status
};

// A message is followed by its text.
struct message {
  enum verb verb;
  uint64_t values[4], textBytes;
};

static inline bool receive(int socket, void* to, size_t bytes) {
  for (ssize_t got; bytes > 0; to = (char*)to + got, bytes -= got) {
    if ((got = TEMP_FAILURE_RETRY(recv(socket, to, bytes, 0))) <= 0) return false;
  }
  return true;
}

static inline bool transmit(int socket, const void* from, size_t bytes) {
  for (ssize_t sent; bytes > 0; from = (const char*)from + sent, bytes -= sent) {
    if ((sent = TEMP_FAILURE_RETRY(send(socket, from, bytes, MSG_NOSIGNAL))) < 0) return false;
  }
  return true;
}
