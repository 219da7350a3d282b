#include "monitor/topology.hpp"

#include <spdlog/spdlog.h>

#include <ranges>
#include <utility>

#include "catalog/loader.hpp"
#include "catalog/mysql/connection.hpp"
#include "catalog/postgres/connection.hpp"
#include "catalog/writable.hpp"
#include "monitor/timing.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 100ms;
constexpr auto silence_limit = 3s;
constexpr std::size_t max_samples = 6000;

HostStatus ask(catalog::postgres::Connection& connection) {
  const catalog::Row row =
      connection
          .query("SELECT " + std::string(catalog::postgres_is_writable) +
                 ", CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
                 " ELSE pg_current_wal_insert_lsn() END - '0/0', (pg_control_system()).system_identifier")
          .at(0);
  // After a full page the place to insert is past the next one's header, where no record ends.
  constexpr std::uint64_t page = 8192;
  constexpr std::uint64_t longest_header = 40;
  const std::uint64_t offset = row.number(1) % page;
  return {row.flag(0), row.number(1) - (offset <= longest_header ? offset : 0), row.hash(2)};
}

std::uint64_t binlog_position(const catalog::Row& row, std::size_t file, std::size_t offset) {
  const std::string name = row.text(file);
  return (std::strtoull(name.substr(name.rfind('.') + 1).c_str(), nullptr, 10) << 40U) + row.number(offset);
}

HostStatus ask(catalog::mysql::Connection& connection) {
  enum ReplicaColumn : std::uint8_t { source_file = 9, sql_running = 11, executed = 21, source_id = 39 };
  const catalog::Row server =
      connection.query("SELECT " + std::string(catalog::mysql_is_writable) + ", @@server_id").at(0);
  const catalog::Rows replica = connection.query("SHOW REPLICA STATUS");
  if (!replica.empty() && (!server.flag(0) || replica[0].text(sql_running) == "Yes")) {
    return {false, binlog_position(replica[0], source_file, executed), replica[0].number(source_id)};
  }
  const catalog::Rows log = connection.binary_log_status();
  return {server.flag(0), log.empty() ? 0 : binlog_position(log[0], 0, 1), server.number(1)};
}

// Aurora has no WAL positions to give. Its writable host is still found, though no replica can be shown to be current.
std::function<HostStatus()> asker_for(const std::shared_ptr<catalog::postgres::Connection>& connection) {
  try {
    ask(*connection);
    return [connection] { return ask(*connection); };
  } catch (const catalog::Failure& failure) {
    if (failure.kind() == catalog::Failure::Kind::unreachable) throw;
  }
  return [connection] {
    return HostStatus{connection->query("SELECT " + std::string(catalog::postgres_is_writable)).at(0).flag(0)};
  };
}

std::function<HostStatus()> connect(const config::Backend& backend, const std::stop_token& stop) {
  if (backend.engine == Engine::postgres)
    return asker_for(std::make_shared<catalog::postgres::Connection>(backend, catalog::home_database(backend), stop));
  return [connection = std::make_shared<catalog::mysql::Connection>(backend, "", stop)] { return ask(*connection); };
}

bool is_writable(const Topology::Host& host) { return host.status && host.status->writable; }

}  // namespace

Topology::Topology(const config::Backend& backend, std::chrono::milliseconds max_lag, Switch on_switch)
    : backend_(backend), max_lag_(max_lag), on_switch_(std::move(on_switch)), hosts_(backend.host_count()) {
  if (hosts_.size() == 1) return;
  for (std::size_t host = 0; host < hosts_.size(); ++host) {
    threads_.emplace_back([this, host](const std::stop_token& stop) { watch(host, stop); });
  }
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, silence_limit, [this] {
    return !switching_ && (is_writable(hosts_[*backend_.primary]) ||
                           (std::ranges::all_of(hosts_, &Host::asked) && std::ranges::none_of(hosts_, is_writable)));
  });
}

std::optional<std::size_t> Topology::pick_replica(catalog::Clock::time_point since, std::uint64_t turn) const {
  since = std::max(since, catalog::Clock::now() - max_lag_);
  const std::scoped_lock lock(mutex_);
  std::vector<std::size_t> fit;
  for (std::size_t index = 0; index < hosts_.size(); ++index) {
    const Host& host = hosts_[index];
    if (index != *backend_.primary && host.status && !host.status->writable && host.as_of > since) fit.push_back(index);
  }
  return fit.empty() ? std::nullopt : std::optional(fit[turn % fit.size()]);
}

void Topology::mark_down(std::size_t host) {
  const std::scoped_lock lock(mutex_);
  hosts_.at(host).as_of = {};
}

std::vector<Topology::Host> Topology::hosts() const {
  const std::scoped_lock lock(mutex_);
  return hosts_;
}

void Topology::watch(std::size_t host, const std::stop_token& stop) {
  config::Backend alone = backend_;
  alone.primary = std::make_shared<std::atomic<std::size_t>>(host);
  std::function<HostStatus()> asker;
  for (unsigned failures = 0; !stop.stop_requested();) {
    catalog::Clock::time_point asked;
    std::optional<HostStatus> status;
    std::string error;
    try {
      if (!asker) asker = connect(alone, stop);
      asked = catalog::Clock::now();
      status = asker();
      failures = 0;
    } catch (const std::exception& failure) {
      asker = nullptr;
      error = failure.what();
      if (failures++ == 1 && !stop.stop_requested())
        spdlog::warn("{}: cannot ask {}: {:?}", backend_.name, to_string(backend_.host(host)), error);
    }
    if (const auto next = record(host, asked, status, std::move(error))) {
      spdlog::warn("{}: {} is now the writable host", backend_.name, to_string(backend_.host(*next)));
      on_switch_([&] { *backend_.primary = *next; });
      const std::scoped_lock lock(mutex_);
      switching_ = false;
    }
    std::unique_lock lock(mutex_);
    changed_.notify_all();
    changed_.wait_for(lock, stop, status ? poll_interval : backoff(failures, 1s), [] { return false; });
  }
}

// Gives the host itself if it should become the primary.
std::optional<std::size_t> Topology::record(std::size_t host, catalog::Clock::time_point asked,
                                            std::optional<HostStatus> status, std::string error) {
  const std::scoped_lock lock(mutex_);
  Host& own = hosts_[host];
  own = {true, status, own.as_of, std::move(error)};
  if (!status) return std::nullopt;
  if (!status->writable) {
    const auto reached = std::find_if(samples_.rbegin(), samples_.rend(), [&](const Sample& sample) {
      return sample.status.source == status->source && sample.status.position <= status->position;
    });
    own.as_of = reached == samples_.rend() ? catalog::Clock::time_point() : reached->asked;
    return std::nullopt;
  }
  own.as_of = asked;
  if (host == *backend_.primary) {
    if (status->position != 0) samples_.push_back({asked, *status});
    if (samples_.size() > max_samples) samples_.pop_front();
    return std::nullopt;
  }
  // With two writable hosts, the one in use stays.
  const Host& primary = hosts_[*backend_.primary];
  const bool stays = primary.asked ? is_writable(primary) && asked - primary.as_of < silence_limit
                                   : asked - started_ < silence_limit / 2;
  if (stays || std::exchange(switching_, true)) return std::nullopt;
  samples_.clear();
  return host;
}

}  // namespace cistern::monitor
