// Turns a Status into a vendor's result, and that into its name.
#pragma once

#include "../core/call.h"

namespace standin {

template <class Result> struct Spelling {
  Status status;
  Result result;
  const char* name;
};
#define SPELL(status, result) {Status::status, result, #result}

// spell gives the table's last result for a status that it lacks.
template <class Result, size_t count> Result spell(const Spelling<Result> (&table)[count], Status status) {
  for (auto& row : table) {
    if (row.status == status) return row.result;
  }
  return table[count - 1].result;
}

template <class Result, size_t count> const char* nameOf(const Spelling<Result> (&table)[count], Result result) {
  for (auto& row : table) {
    if (row.result == result) return row.name;
  }
  return table[count - 1].name;
}

constexpr const char* errorDescription = "reported by the stand-in driver";

// SERVE is the body of a vendor's function, in a file whose function answer turns a Status into the result.
#define SERVE(...) { return answer(call(__func__, [&] { __VA_ARGS__; })); }
#define SERVE_RELEASE(...) { return answer(call(__func__, [&] { __VA_ARGS__; }, Releases)); }

}  // namespace standin
