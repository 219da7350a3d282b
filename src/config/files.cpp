#include "config/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <system_error>
#include <tuple>

#include "rules/document.hpp"

namespace cistern::config {

std::string file_version(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return {};
  return std::to_string(status.st_ino) + ' ' + std::to_string(status.st_size) + ' ' +
         std::to_string(status.st_ctim.tv_sec) + '.' + std::to_string(status.st_ctim.tv_nsec);
}

std::string files_version(const std::vector<std::filesystem::path>& files) {
  std::string all;
  for (const std::filesystem::path& file : files) all += file_version(file) + '\n';
  return all;
}

std::string read_secret(const std::filesystem::path& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string text = rules::read_file(file);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text.erase(text.find_last_not_of("\r\n") + 1);
}

void replace_file(const std::filesystem::path& file, std::string_view content) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(file), error);
  std::string temporary = (target.parent_path() / ('.' + target.filename().string() + ".XXXXXX")).string();
  const int descriptor = error ? -1 : mkostemp(temporary.data(), O_CLOEXEC);
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(descriptor < 0 ? nullptr : fdopen(descriptor, "w"), std::fclose);
  if (struct stat old{}; stream && stat(target.c_str(), &old) == 0) {
    std::ignore = fchown(descriptor, old.st_uid, old.st_gid);  // Only root may give a file away.
    fchmod(descriptor, old.st_mode);
  }
  if (!stream || std::fwrite(content.data(), 1, content.size(), stream.get()) != content.size() ||
      std::fflush(stream.get()) != 0 || fsync(descriptor) != 0 || std::rename(temporary.c_str(), target.c_str()) != 0) {
    if (!error) error.assign(errno, std::generic_category());
    if (stream) unlink(temporary.c_str());
    throw rules::Mistake("cannot write " + file.string() + ": " + error.message() +
                         "; Cistern must be able to make and rename a file in its directory");
  }
  if (const int directory = open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC); directory >= 0) {
    fsync(directory);
    close(directory);
  }
}

}  // namespace cistern::config
