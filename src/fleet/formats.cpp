#include "fleet/formats.hpp"

#include "protocol/bytes.hpp"
#include "protocol/hash.hpp"

namespace cistern::fleet {
namespace {

using protocol::put_little_endian;
using protocol::Reader;

constexpr char record_version = 3;
constexpr char entry_version = 3;

std::string seal(char version, const std::string& body) {
  std::string bytes(1, version);
  put_little_endian(bytes, protocol::hash(body), 8);
  return bytes.append(body);
}

Reader unseal(char version, std::string_view bytes) {
  Reader reader(bytes);
  const bool known = static_cast<char>(reader.byte()) == version;
  const std::uint64_t checksum = reader.little_endian(8);
  if (!known || checksum != protocol::hash(reader.rest())) reader.fail();
  return reader;
}

void put(std::string& out, std::string_view text) {
  put_little_endian(out, text.size(), 4);
  out.append(text);
}

void put(std::string& out, const std::vector<invalidation::Tag>& tags) {
  put_little_endian(out, tags.size(), 4);
  for (const invalidation::Tag tag : tags) put_little_endian(out, static_cast<std::uint32_t>(tag), 4);
}

void put(std::string& out, policy::Position position) {
  put_little_endian(out, position.history, 8);
  put_little_endian(out, position.index, 8);
}

std::string_view read_text(Reader& reader) { return reader.bytes(reader.little_endian(4)); }

std::vector<invalidation::Tag> read_tags(Reader& reader) {
  std::vector<invalidation::Tag> tags;
  for (std::uint64_t left = reader.little_endian(4); left > 0 && reader.ok(); --left) {
    const auto tag = static_cast<std::uint32_t>(reader.little_endian(4));
    tag < invalidation::tag_count ? tags.push_back(invalidation::Tag{tag}) : void(reader.fail());
  }
  return tags;
}

policy::Position read_position(Reader& reader) { return {reader.little_endian(8), reader.little_endian(8)}; }

enum Flag : std::uint8_t { changes = 1, privileges = 2, anything = 4, orphaned = 8 };

}  // namespace

std::string encode(const Record& record) {
  const policy::Notice& notice = record.notice;
  const invalidation::SchemaChange change = notice.change.value_or(invalidation::SchemaChange());
  std::string body(1, static_cast<char>(record.kind));
  put(body, record.member);
  put_little_endian(body, record.intent, 8);
  put(body, notice.tags);
  put(body, notice.rests_on);
  put(body, notice.known);
  put(body, notice.redefines);
  put(body, notice.database);
  put_little_endian(body,
                    (notice.change ? changes : 0) | (change.privileges ? privileges : 0) |
                        (change.anything ? anything : 0) | (notice.server_connection ? orphaned : 0),
                    1);
  if (notice.server_connection) put_little_endian(body, *notice.server_connection, 8);
  for (const std::string& name : change.names) put(body, name);
  return seal(record_version, body);
}

Record decode_record(std::string_view bytes) {
  Reader reader = unseal(record_version, bytes);
  Record record{static_cast<Record::Kind>(reader.byte()),
                std::string(read_text(reader)),
                reader.little_endian(8),
                {.tags = read_tags(reader),
                 .rests_on = read_tags(reader),
                 .known = read_position(reader),
                 .redefines = read_tags(reader),
                 .database = std::string(read_text(reader))}};
  const std::uint8_t flags = reader.byte();
  if ((flags & orphaned) != 0) record.notice.server_connection = reader.little_endian(8);
  invalidation::SchemaChange change{.privileges = (flags & privileges) != 0, .anything = (flags & anything) != 0};
  while (!reader.rest().empty()) change.names.emplace_back(read_text(reader));
  if ((flags & changes) != 0) record.notice.change = std::move(change);
  return reader.ok() && record.kind <= Record::Kind::lost ? record : Record();
}

std::string encode_lease(const policy::Notice& lease) {
  return lease.tags.empty() ? std::string() : encode({.kind = Record::Kind::intent, .notice = lease});
}

policy::Notice decode_lease(std::string_view bytes) {
  if (bytes.empty()) return {};
  Record record = decode_record(bytes);
  if (record.kind == Record::Kind::intent) return std::move(record.notice);
  return {.tags = {invalidation::all_rows, invalidation::all_definitions}};
}

std::string encode(const SharedEntry& entry) {
  const cache::ReplyFacts& facts = entry.facts;
  std::string body;
  put(body, entry.known);
  put_little_endian(body, entry.snapshot_ms, 8);
  for (const std::uint32_t fact :
       {facts.rows, facts.microseconds, facts.status_offsets[0], facts.status_offsets[1], facts.found_rows})
    put_little_endian(body, fact, 4);
  put_little_endian(body, facts.leaves_rows ? 1 : 0, 1);
  put(body, entry.definitions);
  put(body, entry.rows);
  put(body, entry.key);
  put(body, entry.reply);
  return seal(entry_version, body);
}

std::optional<SharedEntry> decode_entry(std::string_view bytes) {
  Reader reader = unseal(entry_version, bytes);
  const auto fact = [&] { return static_cast<std::uint32_t>(reader.little_endian(4)); };
  SharedEntry entry{read_position(reader),
                    static_cast<std::int64_t>(reader.little_endian(8)),
                    {fact(), fact(), {fact(), fact()}, fact(), reader.byte() != 0},
                    read_tags(reader),
                    read_tags(reader),
                    read_text(reader),
                    read_text(reader)};
  std::size_t end = 0;
  for (const std::size_t offset : entry.facts.status_offsets) {
    if (offset == 0) continue;
    if (offset < end || offset + 2 > entry.reply.size()) return std::nullopt;
    end = offset + 2;
  }
  constexpr std::int64_t far_future = std::int64_t{1} << 42U;
  return reader.at_end() && entry.snapshot_ms >= 0 && entry.snapshot_ms < far_future ? std::optional(std::move(entry))
                                                                                     : std::nullopt;
}

}  // namespace cistern::fleet
