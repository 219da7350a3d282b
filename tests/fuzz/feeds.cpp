// The first byte picks a decoder, and the rest are its messages, each after its length.
#include "changes/mysql/events.hpp"
#include "changes/postgres/messages.hpp"
#include "tests/catalog/schemas.hpp"
#include "tests/fuzz/target.hpp"

namespace cistern {
namespace {

std::shared_ptr<const catalog::Schema> schema() {
  using enum catalog::ValueKind;
  static const auto made = std::make_shared<const catalog::Schema>(catalog::schema_of({{
      .name = {"s", "t"},
      .columns = {{"a", "int", integer, true, true}, {"b", "text", padded_text, true}, {"c", "uuid", uuid, true}},
      .cascades = {{.child = {"s", "t"}, .parent_columns = {"a"}, .deletes_on_delete = true}},
  }}));
  return made;
}

}  // namespace

void fuzz(std::string_view input) {
  changes::postgres::Decoder wal(schema, [](const catalog::Name&) { return std::set<std::string>{"a"}; }, true);
  changes::mysql::Decoder binlog(schema, 0);
  protocol::Reader reader(input);
  for (const int kind = reader.byte() % 3; !reader.rest().empty();) {
    const std::size_t size = reader.byte();
    const std::string_view part = reader.bytes(std::min(size, reader.rest().size()));
    // Of an event's header only the type matters. A block of its own shows a read past the end.
    const std::string whole = kind < 2 || part.empty()
                                  ? std::string(part)
                                  : std::string(4, '\0') + part[0] + std::string(14, '\0').append(part.substr(1));
    const std::vector<char> block(whole.begin(), whole.end());
    const std::string_view message(block.data(), block.size());
    const auto commit =
        kind == 2 ? binlog.read(message) : (kind == 0 ? wal.read_text(message) : wal.read_binary(message));
    if (commit) std::ignore = commit->marks.finish(schema());
  }
}

}  // namespace cistern
