#pragma once

#include <variant>

#include "util/error.h"

namespace provision {

/// An answer, or why there is none. A failure to find out is neither, and is thrown.
template <class Value, class Why>
class Either {
 public:
  Either(Value value) : held_(std::in_place_index<0>, std::move(value)) {}
  Either(Why why) : held_(std::in_place_index<1>, std::move(why)) {}

  explicit operator bool() const { return held_.index() == 0; }
  Value& operator*() { return std::get<0>(held_); }
  const Value& operator*() const { return std::get<0>(held_); }
  Value* operator->() { return &**this; }
  const Value* operator->() const { return &**this; }
  const Why& why() const { return std::get<1>(held_); }

 private:
  std::variant<Value, Why> held_;
};

template <class Value>
using OrConflict = Either<Value, Error>;

/// For a caller that has nothing else to try.
template <class Value>
Value or_throw(OrConflict<Value> answer) {
  if (!answer) throw Error(answer.why());
  return std::move(*answer);
}

/// For work that can meet a conflict too deep inside to return it, as in a build that the solver
/// has asked for.
template <class Work>
auto or_conflict(const Work& work) -> OrConflict<decltype(work())> {
  try {
    return work();
  } catch (const Error& error) {
    if (!error.is_conflict()) throw;
    return error;
  }
}

}  // namespace provision
