#include "config/address.hpp"

#include <sys/un.h>

#include <algorithm>
#include <array>
#include <boost/url/ipv6_address.hpp>
#include <utility>

#include "config/backend_options.hpp"
#include "config/url.hpp"
#include "rules/document.hpp"
#include "rules/quantity.hpp"

namespace cistern::config {
namespace {

using rules::Mistake;
using rules::quote;

struct Scheme {
  std::string_view name;
  Engine engine;
  std::uint16_t port;
};

constexpr std::array schemes{
    Scheme{"postgres", Engine::postgres, 5432},
    Scheme{"postgresql", Engine::postgres, 5432},
    Scheme{"mysql", Engine::mysql, 3306},
    Scheme{"mariadb", Engine::mysql, 3306},
};
constexpr std::size_t max_hosts = 16;
constexpr std::string_view postgres_socket_prefix = ".s.PGSQL.";

std::string socket_path(const std::filesystem::path& path) {
  constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.native().size() > longest) {
    throw Mistake("the socket's path is over the system's limit of " + std::to_string(longest) + " bytes; shorten it");
  }
  return path.native();
}

const Scheme& backend_scheme(std::string_view text) {
  const std::string name = scheme_of(text);
  const auto* scheme = std::ranges::find(schemes, name, &Scheme::name);
  if (scheme == schemes.end()) {
    throw Mistake(
        "the URL must start with postgres://, postgresql://, mysql:// or mariadb://, as in "
        "postgres://monitor:PASSWORD@db:5432/shop");
  }
  return *scheme;
}

// libpq names the directory, and derives the socket's own name from the port.
Address postgres_socket(const std::filesystem::path& path, std::uint16_t port) {
  const std::string file = path.filename();
  if (file.starts_with(postgres_socket_prefix)) {
    return {.port = parse_port(file.substr(postgres_socket_prefix.size())), .path = socket_path(path)};
  }
  return {.port = port, .path = socket_path(path / (std::string(postgres_socket_prefix) + std::to_string(port)))};
}

Address server_of(const Url& url, Address written, const Scheme& scheme) {
  auto& [host, port, path] = written;
  for (const auto& [key, value] : url.options) {
    if (key == "port") port = parse_port(value);
    if (key == "host" || key == "socket") host = value;
    if (key == "socket" && !host.starts_with('/')) throw Mistake("the URL's socket must be an absolute path");
  }
  if (host.empty()) throw Mistake("the URL has no host; add one after the @, or add ?socket=/PATH");
  if (!host.starts_with('/')) return {.host = std::move(host), .port = port};
  return scheme.engine == Engine::postgres ? postgres_socket(host, port) : Address{.path = socket_path(host)};
}

}  // namespace

std::string to_string(const Address& address) {
  if (!address.path.empty()) return address.path;
  const bool is_ipv6 = address.host.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + address.host + "]" : address.host) + ":" + std::to_string(address.port);
}

Address parse_address(std::string_view text, const std::filesystem::path& base) {
  text = rules::trim(text);
  if (text.find('/') != std::string_view::npos) return {.path = socket_path(base / text)};
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  bool valid = !host.empty() && host.find_first_of(":[]@* \t\r\n") == std::string_view::npos;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    valid = boost::urls::parse_ipv6_address(host).has_value();
  }
  if (!valid || colon == std::string_view::npos) {
    throw Mistake(quote(text) +
                  " is not an address; write 127.0.0.1:6432, [::1]:6432, 0.0.0.0:6432 for every interface, "
                  "or a socket's path such as ./cistern.sock");
  }
  return {.host = std::string(host), .port = parse_port(text.substr(colon + 1))};
}

void parse_backend_url(std::string_view text, Backend& backend) {
  text = rules::trim(text);
  const Scheme& scheme = backend_scheme(text);
  const Url url = parse_url(text, scheme.port, backend_url_options());
  if (url.hosts.size() > max_hosts) throw Mistake("the URL has more than 16 hosts");
  backend.engine = scheme.engine;
  backend.server = server_of(url, url.hosts.front(), scheme);
  backend.other_servers.clear();
  for (const Address& host : std::span(url.hosts).subspan(1))
    backend.other_servers.push_back(server_of(url, host, scheme));
  apply_backend_options(url, backend);
  if (backend.user.empty()) throw Mistake("the URL names no monitor account; put USER:PASSWORD@ before the host");
}

Redis parse_redis_url(std::string_view text) {
  constexpr std::array<std::string_view, 6> known{"prefix", "sentinel", "sentinel_password", "cacert", "cert", "key"};
  text = rules::trim(text);
  const std::string scheme = scheme_of(text);
  if (scheme != "redis" && scheme != "rediss")
    throw Mistake("the URL must start with redis:// or rediss://, as in redis://:PASSWORD@cache:6379/0");
  const bool sentinels = text.find("sentinel=") != std::string_view::npos;
  const Url url = parse_url(text, sentinels ? 26379 : 6379, known);
  Redis redis{.servers = url.hosts, .user = Secret(url.user), .password = Secret(url.password)};
  std::string sentinel_password;
  if (std::ranges::count(url.hosts, "", &Address::host) > 0) throw Mistake("the URL has no host");
  if (!url.path.empty())
    redis.database = rules::at("the database", [&] { return rules::parse_count(url.path, 0, 9999); });
  const std::array targets{&redis.prefix,        &redis.sentinel,        &sentinel_password,
                           &redis.tls.authority, &redis.tls.certificate, &redis.tls.key};
  for (const auto& [key, value] : url.options) *targets.at(std::ranges::find(known, key) - known.begin()) = value;
  redis.sentinel_password.set(sentinel_password);
  if (scheme == "rediss") redis.tls.mode = Tls::Mode::verify_full;
  if (scheme == "redis" && !(redis.tls.authority + redis.tls.certificate).empty())
    throw Mistake("the URL names certificates; start it with rediss://");
  if (redis.prefix.empty() || redis.prefix.find_first_of("{}*?[\\") != std::string::npos)
    throw Mistake(R"(the prefix must be text without { } * ? [ or \)");
  if (!redis.user.empty() && redis.password.empty())
    throw Mistake("the URL has a user and no password; a password alone is written redis://:PASSWORD@HOST");
  return redis;
}

}  // namespace cistern::config
