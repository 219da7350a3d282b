// The output of test_decoding and of pgoutput. It knows no socket.
#pragma once

#include <map>
#include <set>

#include "changes/stream.hpp"
#include "protocol/bytes.hpp"

namespace cistern::changes::postgres {

class Decoder {
 public:
  // Gives the columns of a table's replica identity, which test_decoding leaves out while they stay the same.
  using FindIdentity = std::function<std::set<std::string>(const catalog::Name&)>;

  Decoder(GetSchema schema, FindIdentity find_identity, bool is_utf8)
      : schema_(std::move(schema)), find_identity_(std::move(find_identity)), is_utf8_(is_utf8) {}

  // Each gives the transaction that the message ends, if any.
  std::optional<Commit> read_text(std::string_view message);
  std::optional<Commit> read_binary(std::string_view message);

 private:
  using Image = std::map<std::string, Value, std::less<>>;
  struct Table {
    catalog::Name name;
    std::vector<std::string> columns;
    std::set<std::string> identity;
  };

  void begin(std::uint64_t transaction);
  void read_text_change(std::string_view message);
  void read_binary_change(char type, protocol::Reader& reader);
  void mark(const Table& table, RowChange::Kind kind, const std::optional<Image>& before, const Image& after);
  Marks& marks();

  GetSchema schema_;
  FindIdentity find_identity_;
  bool is_utf8_;
  std::optional<Commit> open_;
  bool has_changes_ = false;
  std::map<catalog::Name, Table> named_;
  std::weak_ptr<const catalog::Schema> named_in_;
  std::map<std::uint64_t, Table> numbered_;
};

}  // namespace cistern::changes::postgres
