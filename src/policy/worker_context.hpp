#pragma once

#include <string>
#include <vector>

#include "analysis/row_tags.hpp"
#include "policy/backend.hpp"
#include "policy/planner.hpp"
#include "policy/recent_statements.hpp"
#include "stats/recorder.hpp"

namespace cistern::policy {

// What one worker thread's sessions of one backend share. Nothing in it is locked.
struct WorkerContext {
  WorkerContext(Backend& shared, cache::FrontCache& thread_front, stats::Recorder& thread_recorder)
      : backend(shared), front(thread_front), recorder(thread_recorder), planner(shared) {}

  Backend& backend;
  cache::FrontCache& front;
  stats::Recorder& recorder;
  Planner planner;
  RecentStatements statements;
  // Set by the thread before it hands an event to a session.
  cache::Instant now;

  // Scratch space, good within one call into a session. Reusing it keeps allocation off the path of a hit.
  std::string key;
  std::vector<analysis::Parameter> parameters;
  analysis::ReadTags read_tags;
  cache::EntryPtr served;  // Keeps alive an entry that did not come through `front`.
};

}  // namespace cistern::policy
