#pragma once

#include <boost/container/devector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "policy/statement.hpp"
#include "protocol/hash.hpp"
#include "session/postgres/columns.hpp"

namespace cistern::session::postgres {

struct Prepared {
  std::string parse;  // The whole message. `types` and the statement's text point into it.
  std::string_view types;
  policy::Statement statement;

  // For a named statement of a pooled client, which has another name on the server.
  struct Pooled {
    std::uint64_t shared_key = 0;  // Zero if it is not shared.
    std::uint64_t own_key = 0;
  };
  std::optional<Pooled> pooled;
  bool is_unsent = false;  // Any other named one, while Cistern alone has answered its Parse.
  std::unique_ptr<Columns> columns;
  cache::EntryPtr description;  // The reply to a Describe, if Cistern answered the Parse.

  // Whether the server has nothing under its name.
  [[nodiscard]] bool is_kept_here() const { return pooled || is_unsent; }
  [[nodiscard]] std::string_view parameter_types() const { return columns ? columns->types : types; }
  // Whether a copy that the server prepares now could have other columns than the client expects.
  [[nodiscard]] bool may_change_columns() const;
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

  // Cistern has answered its Parse or, with a null `prepared`, its Close.
  void define_locally(std::string_view name, const PreparedPtr& prepared);
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool are_all_kept_here() const;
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
  struct HashName {
    using is_transparent = void;
    using is_avalanching = void;
    std::size_t operator()(std::string_view name) const { return protocol::hash(name); }
  };
  struct Proposal {
    std::string name;
    PreparedPtr prepared;
    std::uint64_t batch = 0;
  };

  boost::unordered_flat_map<std::string, PreparedPtr, HashName, std::equal_to<>> named_;
  std::size_t named_bytes_ = 0;
  PreparedPtr unnamed_;
  bool knows_all_ = true;
  bool unnamed_on_server_ = true;
  PreparedPtr spare_;
  boost::container::devector<Proposal> pending_;
};

// The server compares only this much of a statement's or a portal's name.
inline std::string_view significant(std::string_view name) { return name.substr(0, 63); }

}  // namespace cistern::session::postgres
