#pragma once

#include <boost/container/devector.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "policy/statement.hpp"

namespace cistern::session::postgres {

struct Prepared {
  std::string parse;  // The whole message. `types` and the statement's text point into it.
  std::string_view types;
  policy::Statement statement;

  // For a named statement of a pooled client, which has another name on the server.
  struct Pooled {
    std::uint64_t shared_key = 0;  // Zero if it is not shared.
    std::uint64_t own_key = 0;
    std::uint64_t columns = 0;  // The plan's `columns_hash` when its result was last described.
    std::string types;          // As the server inferred them.
    std::optional<std::uint64_t> result;
    bool result_changed = false;
  };
  std::unique_ptr<Pooled> pooled;
};
using PreparedPtr = std::shared_ptr<Prepared>;

// The client's prepared statements. A Parse or a Close counts only once the server has accepted it.
class Statements {
 public:
  struct Found {
    PreparedPtr prepared;  // Null if there is none, or Cistern does not know it.
    bool on_server = true;
    // A message of an earlier batch may yet change it. Within a batch, a failure skips all that follows.
    bool unsettled = false;
  };

  [[nodiscard]] Found find(std::string_view name, std::uint64_t batch) const;
  [[nodiscard]] bool may_have_unnamed() const { return unnamed_ || !pending_.empty(); }

  // A null `prepared` closes the statement.
  void propose(std::string_view name, PreparedPtr prepared, std::uint64_t batch);
  // Each settles the oldest proposal.
  void accept();
  void skip() { pending_.pop_front(); }
  void refuse();

  // A hit answered the Parse, or the Query, that replaced the unnamed statement.
  void replace_unnamed_locally(PreparedPtr prepared);
  // The server's unnamed statement is not the client's, or will not be on the next connection.
  void forget_server() { unnamed_on_server_ = false; }
  [[nodiscard]] bool has_room(const Prepared& prepared) const;
  // An object to read the next unnamed statement into.
  const PreparedPtr& spare();
  // An empty name stands for all.
  void deallocate(std::string_view name);

 private:
  struct Proposal {
    std::string name;
    PreparedPtr prepared;
    std::uint64_t batch = 0;
  };

  std::map<std::string, PreparedPtr, std::less<>> named_;
  std::size_t named_bytes_ = 0;
  PreparedPtr unnamed_;
  bool unnamed_on_server_ = true;
  PreparedPtr spare_;
  boost::container::devector<Proposal> pending_;
};

// The server compares only this much of a statement's or a portal's name.
inline std::string_view significant(std::string_view name) { return name.substr(0, 63); }

}  // namespace cistern::session::postgres
