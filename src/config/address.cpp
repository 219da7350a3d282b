#include "config/address.hpp"

#include <sys/un.h>

#include <algorithm>
#include <array>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>
#include <utility>

#include "rules/mistake.hpp"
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
constexpr std::array<std::string_view, 3> url_options{"host", "port", "socket"};
constexpr std::string_view postgres_socket_prefix = ".s.PGSQL.";

std::uint16_t parse_port(std::string_view text) {
  try {
    return static_cast<std::uint16_t>(rules::parse_count(text, 1, 65535));
  } catch (const Mistake&) {
    // Not quoted: in a URL that lacks its host, this is the password.
    throw Mistake("the port must be a number from 1 to 65535");
  }
}

std::string socket_path(const std::filesystem::path& path) {
  constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.native().size() > longest) {
    throw Mistake("the socket's path is over the system's limit of " + std::to_string(longest) + " bytes; shorten it");
  }
  return path.native();
}

std::string decode(boost::urls::pct_string_view encoded) {
  std::string text = encoded.decode();
  if (text.find('\0') != std::string::npos) throw Mistake("the URL holds %00, which no server accepts; remove it");
  return text;
}

const Scheme& scheme_of(std::string_view text) {
  const std::string name = rules::lower_case(text.substr(0, text.find("://")));
  const auto* scheme = std::ranges::find(schemes, name, &Scheme::name);
  if (scheme == schemes.end()) {
    throw Mistake(
        "the URL must start with postgres://, postgresql://, mysql:// or mariadb://, as in "
        "postgres://monitor:PASSWORD@db:5432/shop");
  }
  return *scheme;
}

boost::urls::url_view parse_url(std::string_view text) {
  const auto url = boost::urls::parse_uri(text);
  // Boost.URL 1.81 ends a port at its first letter, and takes the rest for a path.
  const bool sound = url && (url->encoded_path().empty() || url->encoded_path().starts_with('/'));
  // A raw / ? or # in a password ends the host early, and the rest would be taken for a database or an option.
  if (!sound || url->has_fragment() || std::ranges::count(text, '@') != (url->has_userinfo() ? 1 : 0)) {
    throw Mistake(
        "the URL is not of the form SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode special characters, "
        "such as @ (%40), / (%2F), ? (%3F), # (%23), % (%25) and space (%20)");
  }
  return *url;
}

// libpq names the directory, and derives the socket's own name from the port.
Address postgres_socket(const std::filesystem::path& path, std::uint16_t port) {
  const std::string file = path.filename();
  if (file.starts_with(postgres_socket_prefix)) {
    return {.port = parse_port(file.substr(postgres_socket_prefix.size())), .path = socket_path(path)};
  }
  return {.port = port, .path = socket_path(path / (std::string(postgres_socket_prefix) + std::to_string(port)))};
}

Address server_of(const boost::urls::url_view& url, const Scheme& scheme) {
  std::string host = decode(url.encoded_host_address());
  std::uint16_t port = url.port().empty() ? scheme.port : parse_port(url.port());
  for (const auto& option : url.encoded_params()) {
    const std::string key = decode(option.key);
    if (key.empty()) continue;
    if (std::ranges::count(url_options, key) == 0) throw Mistake(rules::unknown("URL option", key, url_options));
    if (key == "port") {
      port = parse_port(decode(option.value));
    } else {
      host = decode(option.value);
    }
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
  const Scheme& scheme = scheme_of(text);
  const boost::urls::url_view url = parse_url(text);
  backend.engine = scheme.engine;
  backend.server = server_of(url, scheme);
  backend.user = decode(url.encoded_user());
  backend.password = decode(url.encoded_password());
  backend.database = decode(url.encoded_path()).erase(0, 1);
  if (backend.user.empty()) throw Mistake("the URL names no monitor account; put USER:PASSWORD@ before the host");
}

}  // namespace cistern::config
