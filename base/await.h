// Waits for an operation that reports to a callback.
#pragma once

#include <future>
#include <memory>

namespace feedfs {

// `start` is given a callback, which must be called exactly once, on any thread.
template <typename Value, typename Start>
Value Await(const Start& start) {
  const auto promise = std::make_shared<std::promise<Value>>();
  std::future<Value> future = promise->get_future();
  start([promise](Value value) { promise->set_value(std::move(value)); });
  return future.get();
}

}  // namespace feedfs
