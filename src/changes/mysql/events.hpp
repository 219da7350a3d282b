// The events of MySQL's and MariaDB's binary log. It knows no socket.
#pragma once

#include <map>

#include "changes/mysql/rows.hpp"
#include "changes/stream.hpp"

namespace cistern::changes::mysql {

// It grows from one file to the next.
std::uint64_t position_of(std::string_view file, std::uint64_t offset);

class Decoder {
 public:
  // Only the events of `own_server` have connection ids that a session can know. Zero stands for none.
  Decoder(GetSchema schema, std::uint64_t start, std::uint64_t own_server = 0)
      : schema_(std::move(schema)), own_server_(own_server), position_(start), passed_(start) {}

  // Gives the transaction that the event ends, if any.
  std::optional<Commit> read(std::string_view event);
  [[nodiscard]] std::uint64_t passed() const { return passed_; }

 private:
  // Each returns whether the transaction has ended.
  bool read_body(std::uint8_t type, protocol::Reader& body, bool may_be_ignored);
  bool read_query(protocol::Reader& body);
  void read_rows(std::uint8_t type, protocol::Reader& body);
  void analyse(std::string_view text, const std::string& database);
  Commit& open();

  GetSchema schema_;
  std::uint64_t own_server_;
  std::uint64_t origin_ = 0;  // The server that the event being read was first logged on.
  std::uint64_t position_;
  std::uint64_t passed_;
  bool has_checksums_ = false;
  bool in_transaction_ = false;
  std::optional<std::uint64_t> gtid_;  // Of the transaction that opens next.
  std::optional<Commit> open_;
  std::map<std::uint64_t, TableMap> tables_;
};

}  // namespace cistern::changes::mysql
