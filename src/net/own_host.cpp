#include "net/own_host.hpp"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <boost/asio/ip/address.hpp>
#include <cstring>
#include <memory>
#include <optional>

namespace cistern::net {
namespace {

namespace ip = boost::asio::ip;

// An IPv4 address has one form, also on a socket of both families.
std::optional<ip::address> ip_address_of(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  if (address->sa_family == AF_INET)
    return ip::address_v4(ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr));
  if (address->sa_family != AF_INET6) return std::nullopt;
  const auto* const wide = reinterpret_cast<const sockaddr_in6*>(address);
  ip::address_v6::bytes_type bytes;
  std::memcpy(bytes.data(), &wide->sin6_addr, bytes.size());
  const ip::address_v6 found(bytes, wide->sin6_scope_id);
  return found.is_v4_mapped() ? ip::address(ip::make_address_v4(ip::v4_mapped, found)) : ip::address(found);
}

// Addresses come and go, so they are listed anew each time.
bool is_of_an_interface(const ip::address& address) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (ip_address_of(each->ifa_addr) == address) return true;
  }
  return false;
}

}  // namespace

bool peer_is_on_own_host(int descriptor) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (getpeername(descriptor, address, &size) != 0) return false;
  if (storage.ss_family == AF_UNIX) return true;
  const std::optional<ip::address> peer = ip_address_of(address);
  if (!peer) return false;
  if (peer->is_loopback()) return true;
  // The usual case needs no list, which takes a kind of socket that a service manager may forbid.
  size = sizeof storage;
  return (getsockname(descriptor, address, &size) == 0 && ip_address_of(address) == peer) || is_of_an_interface(*peer);
}

}  // namespace cistern::net
