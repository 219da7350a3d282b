#include "changes/mysql/events.hpp"
#include "protocol/hash.hpp"

#include <charconv>
#include <utility>

namespace cistern::changes::mysql {
namespace {

using protocol::Reader;
using Kind = RowChange::Kind;

enum Event : std::uint8_t {
  query = 2,
  rotate = 4,
  format = 15,
  xid = 16,
  table_map = 19,
  first_old_rows = 23,
  heartbeat = 27,
  first_rows = 30,
  xa_prepare = 38,
  partial_update = 39,
  compressed_transaction = 40,
  mariadb_gtid = 162,
  first_compressed_rows = 166,
};

// A stop, values for the next statement, blocks of a file to load, the text behind rows, GTIDs, checkpoints, a key.
constexpr std::array<std::uint8_t, 19> harmless{3,  5,  9,  11, 13, 14,  17,  27,  28, 29,
                                                33, 34, 35, 41, 42, 160, 161, 163, 164};
constexpr unsigned file_shift = 40;
constexpr std::size_t max_tables = 10'000;

bool is_among_three(std::uint8_t type, Event first) { return type >= first && type < first + 3; }

}  // namespace

std::uint64_t position_of(std::string_view file, std::uint64_t offset) {
  std::uint64_t number = 0;
  std::from_chars(file.begin() + (file.rfind('.') + 1), file.end(), number);
  return (number << file_shift) + offset;
}

std::optional<Commit> Decoder::read(std::string_view event) {
  constexpr std::uint64_t artificial = 0x20;
  constexpr std::uint64_t ignorable = 0x80;
  constexpr std::size_t checksum_size = 4;
  Reader header(event);
  header.bytes(4);
  const std::uint8_t type = header.byte();
  origin_ = header.little_endian(4);
  header.bytes(4);
  const std::uint64_t end = header.little_endian(4);
  const std::uint64_t flags = header.little_endian(2);
  std::string_view bytes = header.rest();
  if (type == format && bytes.size() > checksum_size) has_checksums_ = bytes[bytes.size() - checksum_size - 1] != 0;
  if (has_checksums_) bytes.remove_suffix(std::min(bytes.size(), checksum_size));
  Reader body(bytes);

  // The field has 32 bits, and one transaction can take a file past that.
  constexpr std::uint64_t low_half = UINT32_MAX;
  if (type == rotate && (flags & artificial) == 0) {
    const std::uint64_t offset = body.little_endian(8);
    position_ = position_of(body.rest(), offset);
  } else if (const std::uint64_t step = (end - position_) & low_half;
             end != 0 && type != heartbeat && step <= low_half / 2) {
    position_ += step;
  }
  const bool ended = type != rotate && type != format && read_body(type, body, (flags & ignorable) != 0);
  if (!header.ok() || !body.ok()) open().marks.everything();
  in_transaction_ = in_transaction_ && !ended;
  if (in_transaction_) return std::nullopt;
  passed_ = position_;
  tables_.clear();
  if (open_) open_->position = position_;
  return std::exchange(open_, {});
}

bool Decoder::read_body(std::uint8_t type, Reader& body, bool may_be_ignored) {
  if (type == query) return read_query(body);
  if (type == xid || type == xa_prepare) return true;
  if (type == mariadb_gtid) {
    const std::uint64_t sequence = body.little_endian(8);
    const std::uint64_t domain = body.little_endian(4);
    gtid_ = protocol::hash(std::to_string(domain) + '-' + std::to_string(origin_) + '-' + std::to_string(sequence));
    in_transaction_ = (body.byte() & 1U) == 0;  // Otherwise one statement follows.
  } else if (type == table_map) {
    const std::uint64_t id = body.little_endian(6);
    body.bytes(2);
    if (tables_.size() < max_tables) tables_[id] = read_table_map(body);
  } else if (is_among_three(type, first_old_rows) || is_among_three(type, first_rows) || type == partial_update ||
             (type >= first_compressed_rows && type < first_compressed_rows + 6)) {
    read_rows(type, body);
  } else if (type == compressed_transaction) {
    open().marks.everything();
  } else if (!may_be_ignored && std::ranges::count(harmless, type) == 0) {
    open().marks.statement(analysis::opaque_plan(Engine::mysql, analysis::Reason::not_understood));
  }
  return false;
}

bool Decoder::read_query(Reader& body) {
  const std::uint64_t connection = body.little_endian(4);
  body.bytes(4);
  const std::size_t database_size = body.byte();
  body.bytes(2);
  body.bytes(body.little_endian(2));
  const std::string database(body.bytes(database_size));
  body.byte();
  const std::string_view text = body.rest();
  if (std::exchange(open().id, connection) != connection && own_server_ != 0 && origin_ == own_server_)
    open().keys.emplace_back(policy::CommitKey::connection, connection);
  if (text == "COMMIT" || text == "ROLLBACK") return true;
  if (text == "BEGIN" || text.starts_with("XA START")) {
    in_transaction_ = true;
  } else {
    analyse(text, database);
  }
  return false;
}

void Decoder::analyse(std::string_view text, const std::string& database) {
  Marks& marks = open().marks;
  // The session's modes are not read, so the text is taken both ways where they matter.
  analysis::Context context{.syntax = {Engine::mysql, true, sql::Encoding::unsafe, sql::DoubleQuotes::unknown},
                            .schema = marks.schema().get(),
                            .search_path = std::span(&database, 1),
                            .find_prepared = [](std::string_view) { return std::nullopt; }};
  marks.statement(analysis::analyse(text, context));
  context.syntax.backslash_escapes = false;
  if (text.find('\\') != std::string_view::npos) marks.statement(analysis::analyse(text, context));
}

void Decoder::read_rows(std::uint8_t type, Reader& body) {
  Marks& marks = open().marks;
  const auto table = tables_.find(body.little_endian(6));
  body.bytes(2);
  if (table == tables_.end()) return marks.everything();
  const catalog::Relation* const relation = marks.find(table->second.name);
  if (relation == nullptr) return;
  // Each family goes insert, update, delete.
  const Event first =
      type < first_rows ? first_old_rows : (type < first_compressed_rows ? first_rows : first_compressed_rows);
  const Kind kind = type == partial_update ? Kind::update : static_cast<Kind>((type - first) % 3);
  if (first == first_rows) body.bytes(std::max<std::uint64_t>(body.little_endian(2), 2) - 2);
  Reader rows = body;
  const bool readable = type < first_rows + 3 && !marks.is_coarse() && relation->parents.empty();
  if (!readable || !mark_rows(rows, kind, table->second, *relation, marks)) mark_all_rows(kind, *relation, marks);
}

Commit& Decoder::open() {
  if (!open_) open_.emplace(Commit{0, 0, Marks(schema_())});
  if (gtid_) open_->keys.emplace_back(policy::CommitKey::gtid, *std::exchange(gtid_, {}));
  return *open_;
}

}  // namespace cistern::changes::mysql
