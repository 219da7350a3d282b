// What comes back from Redis. It is given a right checksum, or no input would get past that.
#include <cstdlib>

#include "fleet/formats.hpp"
#include "protocol/bytes.hpp"
#include "protocol/hash.hpp"
#include "refresh/payload.hpp"
#include "tests/fuzz/target.hpp"

void cistern::fuzz(std::string_view input) {
  std::string sealed = "\1";
  protocol::put_little_endian(sealed, protocol::hash(input), 8);
  sealed += input;
  const std::string record = fleet::encode(fleet::decode_record(sealed));
  if (fleet::encode(fleet::decode_record(record)) != record) std::abort();
  if (const auto entry = fleet::decode_entry(sealed); entry && !fleet::decode_entry(fleet::encode(*entry)))
    std::abort();
  if (refresh::decode(input, [](const refresh::Work&) { return "key"; })) std::abort();
}
