// The emulated cards and their streams. Work runs as late as the host's waits allow, so that a
// missing wait, or a buffer that is reused too early, gives a wrong result.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "threads.h"

namespace emulator {

// The driver's own numbers.
enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NOT_INITIALIZED = 3,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  NO_BINARY_FOR_GPU = 209,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  NOT_READY = 600,
  LAUNCH_FAILED = 719,
};

struct Card;
typedef std::function<Status()> Task;

struct Stream {
  Card* card;
  std::deque<Task> tasks;
  long finished = 0;

  // Runs tasks until this many have finished.
  Status run_until(long position) {
    for (; finished < position; finished++, tasks.pop_front())
      if (Status status = tasks.front()()) return status;
    return SUCCESS;
  }
  long end() const { return finished + tasks.size(); }
};

struct Card {
  // A card is described as `NAME=NUMBER`, any number of times, with spaces between.
  std::map<std::string, long> traits = {
      {"capability", 86},
      {"memory", 8l << 30},
      {"processors", 2},
      {"fails_at_frame", -1},   // counted from 0
      {"hangs_at_frame", -1},
      {"wrong_from_frame", -1},  // it then changes every tenth word that it sends back
      {"early_uploads", 0},      // uploads run as early as they may
  };
  long frames = 0, used_bytes = 0, users = 0;
  std::string fault;  // once set, every call fails
  std::vector<std::shared_ptr<Stream>> streams;
  std::vector<uintptr_t> allocations;

  explicit Card(const std::string& description) {
    std::istringstream words(description);
    for (std::string word; words >> word;) traits.at(word.substr(0, word.find('='))) = std::stol(word.substr(word.find('=') + 1));
  }

  Status ended_by(const std::string& new_fault) {
    if (fault.empty()) fault = new_fault;
    return fault.empty() ? SUCCESS : LAUNCH_FAILED;
  }

  // Freeing memory and loading a module wait for all of a card's work, with no limit.
  Status finish_all() {
    for (auto& stream : streams) {
      Status status = stream->run_until(stream->end());
      if (status == NOT_READY) fputs("the CUDA emulator: this call would wait for ever\n", stderr), abort();
      if (status) return status;
    }
    return SUCCESS;
  }
};

}  // namespace emulator
