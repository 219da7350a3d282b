#include "redis/link.hpp"

#include <hiredis/hiredis.h>

#include <boost/asio/post.hpp>
#include <utility>

#include "net/dial.hpp"
#include "net/tune.hpp"

namespace cistern::redis {
namespace {

using net::ErrorCode;

constexpr std::size_t max_unsent = std::size_t{64} << 20U;
constexpr std::size_t max_unanswered = 100'000;
constexpr std::size_t max_unparsed = std::size_t{512} << 20U;

Reply convert(const redisReply& raw) {
  Reply reply{.failed = raw.type == REDIS_REPLY_ERROR, .number = raw.integer};
  if (raw.str != nullptr) reply.text.assign(raw.str, raw.len);
  for (std::size_t index = 0; index < raw.elements; ++index) reply.items.push_back(convert(*raw.element[index]));
  return reply;
}

}  // namespace

const Reply& Reply::operator[](std::size_t index) const {
  static const Reply nothing;
  return index < items.size() ? items[index] : nothing;
}

Link::Link(net::asio::io_context& context)
    : context_(context),
      socket_(context.get_executor()),
      timer_(context),
      reader_(redisReaderCreate(), redisReaderFree),
      buffer_(std::size_t{16} << 10U) {}

void Link::open(const config::Address& address, const tls::Context* tls, Handler on_message) {
  name_ = to_string(address);
  on_message_ = std::move(on_message);
  if (tls != nullptr) tls_ = std::make_unique<tls::Channel>(*tls, address.host);
  net::dial(context_, address, [self = shared_from_this()](ErrorCode error, net::Socket socket) {
    if (error || self->failed()) return self->fail(error.message());
    self->socket_ = std::move(socket);
    ++self->progress_;
    net::tune(self->socket_.native_handle());
    self->read();
    self->write();
  });
}

void Link::send(const Command& command, Handler handler) {
  if (failed() || output().size() > max_unsent || handlers_.size() >= max_unanswered) {
    const Reply reply{true, failed() ? failure_ : name_ + ": too many commands are waiting"};
    return net::asio::post(context_, [handler = std::move(handler), reply] { handler(reply); });
  }
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* bytes = nullptr;
  const int size = redisFormatCommandArgv(&bytes, static_cast<int>(words.size()), words.data(), sizes.data());
  const std::unique_ptr<char, void (*)(char*)> owned(bytes, redisFreeCommand);
  if (size < 0) throw std::bad_alloc();
  tls_ ? tls_->send({bytes, bytes + size}) : void(output_.append(bytes, size));
  handlers_.push_back(std::move(handler));
  watch();
  write();
}

void Link::fail(const std::string& cause) {
  if (failed()) return;
  failure_ = name_ + ": " + cause;
  ErrorCode ignored;
  std::ignore = socket_.close(ignored);
  timer_.cancel();
  if (on_message_) handlers_.push_back(std::exchange(on_message_, {}));
  net::asio::post(context_, [handlers = std::exchange(handlers_, {}), reply = Reply{true, failure_}] {
    for (const Handler& handler : handlers) handler(reply);
  });
}

void Link::read() {
  socket_.async_read_some(net::asio::mutable_buffer(buffer_.data(), buffer_.size()),
                          [self = shared_from_this()](ErrorCode error, std::size_t size) {
                            if (error || self->failed()) return self->fail(error.message());
                            ++self->progress_;
                            const std::string_view bytes(self->buffer_.data(), size);
                            std::string plain;
                            const bool alive = !self->tls_ || self->tls_->receive(bytes, plain);
                            self->parse(self->tls_ ? plain : bytes);
                            if (!alive) self->fail("TLS: " + self->tls_->error());
                            if (self->failed()) return;
                            self->write();
                            self->read();
                          });
}

void Link::write() {
  if (busy_writing_ || !socket_.is_open()) return;
  if (written_ == writing_.size()) {
    writing_ = std::exchange(output(), {});
    written_ = 0;
  }
  if (writing_.empty()) return;
  busy_writing_ = true;
  socket_.async_write_some(net::asio::const_buffer(writing_.data(), writing_.size()) + written_,
                           [self = shared_from_this()](ErrorCode error, std::size_t size) {
                             if (error) return self->fail(error.message());
                             self->busy_writing_ = false;
                             self->written_ += size;
                             // The kernel takes small commands from a dead peer for a long time.
                             if (self->written_ < self->writing_.size()) ++self->progress_;
                             self->write();
                           });
}

void Link::parse(std::string_view bytes) {
  bool sound = redisReaderFeed(reader_.get(), bytes.begin(), bytes.size()) == REDIS_OK && reader_->len < max_unparsed;
  while (sound && !failed()) {
    void* raw = nullptr;
    sound = redisReaderGetReply(reader_.get(), &raw) == REDIS_OK;
    if (raw == nullptr) break;
    const std::unique_ptr<void, void (*)(void*)> owned(raw, freeReplyObject);
    const Reply reply = convert(*static_cast<redisReply*>(raw));
    if (on_message_ && (reply[0].text == "message" || reply[0].text == "pmessage")) {
      Handler{on_message_}(reply);
    } else if (handlers_.empty()) {
      fail(reply.text.empty() ? "an answer that nobody asked for" : reply.text);
    } else {
      const Handler handler = std::move(handlers_.front());
      handlers_.pop_front();
      handler(reply);
    }
  }
  if (!sound) fail("it does not speak Redis's protocol");
}

// Fails the link if a command is unanswered and nothing has moved for between one and two timeouts.
void Link::watch() {
  if (handlers_.empty() || std::exchange(watching_, true)) return;
  timer_.expires_after(patience);
  timer_.async_wait([self = shared_from_this(), before = progress_](ErrorCode error) {
    self->watching_ = false;
    if (error || self->failed()) return;
    ErrorCode ignored;
    const bool stuck = self->progress_ == before && !self->handlers_.empty() && self->socket_.available(ignored) == 0;
    stuck ? self->fail("no answer in time") : self->watch();
  });
}

}  // namespace cistern::redis
