#include "protocol/mysql/salted_hash.hpp"

#include <array>
#include <charconv>

#include "protocol/crypto.hpp"

namespace cistern::protocol::mysql {
namespace {

constexpr std::size_t salt_size = 20;
constexpr std::size_t digest_size = 43;
constexpr unsigned default_rounds = 5000;
// The server's own limit. The work grows with the square of the length.
constexpr std::size_t longest_password = 256;

std::string repeated(std::string_view bytes, std::size_t size) {
  std::string result;
  while (result.size() < size) result.append(bytes.substr(0, size - result.size()));
  return result;
}

std::string sha_crypt(const std::string& password, const std::string& salt, unsigned rounds) {
  const std::string alternate = sha256(password + salt + password);
  std::string start = password + salt + repeated(alternate, password.size());
  for (std::size_t bits = password.size(); bits > 0; bits >>= 1U) start += bits % 2 == 1 ? alternate : password;
  std::string digest = sha256(start);

  const std::string key = repeated(sha256(repeated(password, password.size() * password.size())), password.size());
  const std::size_t salt_times = 16 + static_cast<unsigned char>(digest[0]);
  const std::string spice = repeated(sha256(repeated(salt, salt.size() * salt_times)), salt.size());
  for (unsigned round = 0; round < rounds; ++round) {
    std::string input = round % 2 == 1 ? key : digest;
    if (round % 3 != 0) input += spice;
    if (round % 7 != 0) input += key;
    digest = sha256(input.append(round % 2 == 1 ? digest : key));
  }
  return digest;
}

// Six bits to a character, from the low end of the bytes in this order.
std::string to_text(const std::string& digest) {
  constexpr std::string_view alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr std::array<std::size_t, 32> order{20, 10, 0,  11, 1, 21, 2, 22, 12, 23, 13, 3,  14, 4, 24, 5,
                                              25, 15, 26, 16, 6, 17, 7, 27, 8,  28, 18, 29, 19, 9, 30, 31};
  std::string text;
  unsigned pending = 0;
  unsigned bits = 0;
  for (const std::size_t index : order) {
    pending |= unsigned{static_cast<unsigned char>(digest[index])} << bits;
    for (bits += 8; bits >= 6; bits -= 6, pending >>= 6U) text += alphabet[pending % alphabet.size()];
  }
  return text + alphabet[pending];
}

}  // namespace

std::optional<SaltedHash> SaltedHash::parse(std::string_view text) {
  constexpr std::size_t mark_size = 3;
  constexpr std::size_t head_size = 7;
  constexpr unsigned rounds_unit = 1000;
  if (text.starts_with("$5$") && text.size() == mark_size + salt_size + 1 + digest_size)
    return SaltedHash{default_rounds, std::string(text.substr(mark_size, salt_size)),
                      std::string(text.substr(text.size() - digest_size))};
  if (!text.starts_with("$A$") || text.size() != head_size + salt_size + digest_size) return std::nullopt;
  unsigned thousands = 0;
  std::from_chars(&text[mark_size], &text[head_size], thousands, 16);
  if (thousands == 0) return std::nullopt;
  return SaltedHash{thousands * rounds_unit, std::string(text.substr(head_size, salt_size)),
                    std::string(text.substr(head_size + salt_size))};
}

bool SaltedHash::accepts(std::string_view password) const {
  return !password.empty() && password.size() <= longest_password &&
         same_secret(to_text(sha_crypt(std::string(password), salt, rounds)), digest);
}

}  // namespace cistern::protocol::mysql
