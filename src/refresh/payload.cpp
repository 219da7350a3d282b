#include "refresh/payload.hpp"

#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"

namespace cistern::refresh {
namespace {

using protocol::put_little_endian;
using protocol::Reader;

constexpr char version = 1;
constexpr std::size_t signature_size = 32;

// Empty for an unknown user.
std::string signature(std::string_view body, const std::string& key) {
  return key.empty() ? std::string() : protocol::hmac_sha256(key, body);
}

void put(std::string& out, std::string_view text) {
  put_little_endian(out, text.size(), 4);
  out.append(text);
}

void put(std::string& out, const policy::Settings& settings) {
  put_little_endian(out, settings.size(), 4);
  for (const auto& [name, value] : settings) {
    put(out, name);
    put(out, value);
  }
}

std::string read_text(Reader& reader) { return std::string(reader.bytes(reader.little_endian(4))); }

policy::Settings read_settings(Reader& reader) {
  policy::Settings settings;
  for (std::uint64_t left = reader.little_endian(4); left > 0 && reader.ok(); --left) {
    std::string name = read_text(reader);
    settings[std::move(name)] = read_text(reader);
  }
  return settings;
}

}  // namespace

std::string encode(const Work& work, const KeyOf& key_of) {
  const policy::RefreshRequest& request = work.request;
  const policy::Account& account = request.account;
  std::string body(1, version);
  for (const std::string* text : {&work.backend, &account.user, &account.database, &request.text, &request.label})
    put(body, *text);
  const auto& [form, types, arguments, values] = request.wire;
  for (const std::string* part : {&form, &types, &arguments, &values}) put(body, *part);
  put(body, account.parameters);
  put(body, request.settings ? *request.settings : policy::Settings());
  put_little_endian(body, account.capabilities, 8);
  put_little_endian(body, account.collation, 1);
  put_little_endian(body, request.parameter_count, 8);
  put_little_endian(body, request.max_age.count(), 8);
  return body + signature(body, key_of(work));
}

std::optional<Work> decode(std::string_view payload, const KeyOf& key_of) {
  Reader reader(payload);
  Work work;
  policy::RefreshRequest& request = work.request;
  policy::Account& account = request.account;
  if (reader.byte() != version) return std::nullopt;
  for (std::string* text : {&work.backend, &account.user, &account.database, &request.text, &request.label})
    *text = read_text(reader);
  auto& [form, types, arguments, values] = request.wire;
  for (std::string* part : {&form, &types, &arguments, &values}) *part = read_text(reader);
  account.parameters = read_settings(reader);
  if (policy::Settings settings = read_settings(reader); !settings.empty())
    request.settings = std::make_shared<const policy::Settings>(std::move(settings));
  account.capabilities = reader.little_endian(8);
  account.collation = reader.byte();
  request.parameter_count = reader.little_endian(8);
  request.max_age = std::chrono::milliseconds(reader.little_endian(8));
  const std::string_view given = reader.bytes(signature_size);
  if (!reader.at_end() ||
      !protocol::same_secret(given, signature(payload.substr(0, payload.size() - signature_size), key_of(work))))
    return std::nullopt;
  return work;
}

}  // namespace cistern::refresh
