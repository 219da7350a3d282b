#pragma once

namespace cistern::net {

// Whether a connected socket's peer is on this host: by a Unix socket, loopback, or an address of one of its
// interfaces.
bool peer_is_on_own_host(int descriptor);

}  // namespace cistern::net
