#include "protocol/postgres/saslprep.hpp"

#include <unicode/unistr.h>
#include <unicode/usprep.h>

#include <algorithm>

namespace cistern::protocol::postgres {

std::string saslprep(std::string_view password) {
  if (std::ranges::all_of(password, [](unsigned char c) { return c < 0x80; })) return std::string(password);
  // Bytes that are not UTF-8 become U+FFFD, which the profile prohibits.
  const auto text = icu::UnicodeString::fromUTF8({password.begin(), static_cast<std::int32_t>(password.size())});
  constexpr std::int32_t most_growth = 18;  // Of one character under NFKC.
  const std::int32_t room = (text.length() * most_growth) + 1;
  std::u16string prepared(room, u'\0');
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUStringPrepProfilePointer profile(usprep_openByType(USPREP_RFC4013_SASLPREP, &status));
  const std::int32_t length = usprep_prepare(profile.getAlias(), text.getBuffer(), text.length(), prepared.data(), room,
                                             USPREP_DEFAULT, nullptr, &status);
  if (U_FAILURE(status) != 0 || length == 0) return std::string(password);
  std::string bytes;
  icu::UnicodeString(prepared.data(), length).toUTF8String(bytes);
  return bytes;
}

}  // namespace cistern::protocol::postgres
