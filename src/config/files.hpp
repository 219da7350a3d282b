#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace cistern::config {

// Differs after a write, a rename over the file, or a swap of a link that leads to it. Empty if there is no file.
std::string file_version(const std::filesystem::path& file);
std::string files_version(const std::vector<std::filesystem::path>& files);

// A file that holds one value, without the byte-order mark and line end that editors add. Throws `rules::Mistake`.
std::string read_secret(const std::filesystem::path& file);

// A crash leaves the old content or the new. Links, the mode and the owner are kept. Throws `rules::Mistake`.
void replace_file(const std::filesystem::path& file, std::string_view content);

}  // namespace cistern::config
