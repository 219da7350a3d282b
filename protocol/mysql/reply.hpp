#pragma once

#include <cstdint>
#include <optional>

#include "protocol/mysql/packets.hpp"
#include "protocol/row_run.hpp"

namespace cistern::protocol::mysql {

// Follows the server's reply to one command, packet by packet, to find where it ends.
class Reply {
 public:
  enum class Shape : std::uint8_t {
    results,   // Any number of OKs and result sets.
    cursor,    // The same, but the server may hold the rows back.
    prepared,  // A statement's id, parameters and columns.
    rows,      // Rows or definitions up to an EOF.
    single,    // One packet of any kind.
  };

  enum class Part : std::uint8_t { other, column, row, ending, error, file_request, malformed };

  Reply() = default;
  Reply(Shape shape, std::uint64_t capabilities);

  // False when `next` needs only the packet's start, so that the rest can be streamed.
  [[nodiscard]] bool needs_whole(const Packet& packet) const;
  Part next(const Packet& packet);
  // Does what `next` would for each row at the start of `input` that lies whole in one packet.
  RowRun next_rows(std::string_view input);

  [[nodiscard]] bool done() const { return state_ == State::done; }
  // Of the last `Part::ending`.
  [[nodiscard]] const Ending& ending() const { return ending_; }
  [[nodiscard]] bool had_result_set() const { return had_result_set_; }
  // Whether its last part was no result set.
  [[nodiscard]] bool ended_in_ok() const { return ended_in_ok_; }
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint32_t statement_id() const { return statement_id_; }
  [[nodiscard]] std::uint16_t parameter_count() const { return parameter_count_; }

 private:
  enum class State : std::uint8_t { result, columns, after_columns, rows, prepared, definitions, single, done };

  Part start_result(const Packet& packet);
  Part start_prepared(const Packet& packet);
  Part end(std::optional<Ending> ending);
  [[nodiscard]] std::optional<Ending> decode_end_of_rows(const Packet& packet) const;

  State state_ = State::done;
  bool deprecate_eof_ = false;
  bool asked_for_cursor_ = false;
  bool continued_ = false;
  bool had_result_set_ = false;
  bool ended_in_ok_ = false;
  std::uint16_t parameter_count_ = 0;
  std::uint32_t statement_id_ = 0;
  std::uint64_t left_ = 0;
  std::uint64_t rows_ = 0;
  Ending ending_;
};

}  // namespace cistern::protocol::mysql
